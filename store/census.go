package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

// Census is the counts of one broker.
type Census struct {
	Instances   map[state.InstanceState]int64
	Credentials map[state.CredentialState]int64
	Drift       int64
	Bindings    int64
	// OldestOperation is when the oldest provision, update or deprovision under way began, or the zero time.
	OldestOperation time.Time
}

// TakeCensus counts every table, by broker, and returns the database's clock
// with it. It reads every row, so callers keep the result for a while.
func (s *Store) TakeCensus(ctx context.Context) (map[int32]*Census, state.Clock, error) {
	const q = `SELECT broker_id, 'instances', state::text, count(*), NULL::uuid FROM instances GROUP BY broker_id, state
		UNION ALL SELECT broker_id, 'drift', '', count(*), NULL FROM instances WHERE drift GROUP BY broker_id
		UNION ALL SELECT broker_id, 'credentials', state, count(*), NULL FROM credentials GROUP BY broker_id, state
		UNION ALL SELECT broker_id, 'bindings', '', count(*), NULL FROM bindings WHERE credential_id IS NOT NULL GROUP BY broker_id
		UNION ALL SELECT broker_id, 'oldest', '', 0, min(id::text COLLATE "C")::uuid FROM operations
			WHERE due_at IS NOT NULL AND state IN ('sending', 'pending') GROUP BY broker_id`
	var now time.Time
	if err := s.pool.QueryRow(ctx, `SELECT osbproxy_now()`).Scan(&now); err != nil {
		return nil, state.Clock{}, err
	}
	var (
		clock       = state.NewClock(now)
		all         = map[int32]*Census{}
		broker      int32
		what, label string
		n           int64
		oldest      *uuid.UUID
	)
	rows, _ := s.pool.Query(ctx, q)
	_, err := pgx.ForEachRow(rows, []any{&broker, &what, &label, &n, &oldest}, func() error {
		c := all[broker]
		if c == nil {
			c = &Census{Instances: map[state.InstanceState]int64{}, Credentials: map[state.CredentialState]int64{}}
			all[broker] = c
		}
		switch what {
		case "instances":
			c.Instances[state.InstanceState(label)] = n
		case "credentials":
			c.Credentials[state.CredentialState(label)] = n
		case "drift":
			c.Drift = n
		case "bindings":
			c.Bindings = n
		case "oldest":
			c.OldestOperation = state.TimeOf(*oldest)
		}
		return nil
	})
	return all, clock, err
}
