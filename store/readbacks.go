package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// ReadBacks is what reading updates back has shown of one plan at one upstream.
type ReadBacks struct {
	Upstream int32
	PlanID   string
	// Passed counts the checks in a row that found nothing wrong.
	Passed int
	// ResetsUnder is the send policy under which omitted keys vanished, or "".
	ResetsUnder string
	Since       time.Time
}

// LoadReadBacks returns the findings for all plans.
func (s *Store) LoadReadBacks(ctx context.Context) ([]ReadBacks, error) {
	return list(ctx, s, `SELECT upstream_id, plan_id, passed, resets_under, since FROM read_backs`, nil, pgx.RowToStructByPos[ReadBacks])
}

// RecordReadBack adds one finding: resetsUnder is "" for a check that passed.
func (s *Store) RecordReadBack(ctx context.Context, upstream int32, planID, resetsUnder string) error {
	return s.exec(ctx, `INSERT INTO read_backs AS r VALUES ($1, $2, ($3 = '')::integer, $3, osbproxy_now())
		ON CONFLICT (upstream_id, plan_id) DO UPDATE SET resets_under = $3,
			passed = CASE WHEN $3 = '' THEN r.passed + 1 ELSE 0 END,
			since = CASE WHEN r.resets_under = $3 THEN r.since ELSE excluded.since END`, upstream, planID, resetsUnder)
}
