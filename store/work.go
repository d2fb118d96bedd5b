package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

const pruneBatch = 1000

// Job is a row whose due time has come: an operation, or else a credential.
type Job struct {
	Instance     state.Key
	Operation    uuid.UUID
	CredentialID string
}

// ClaimJobs takes up to limit due operations and as many due credentials of
// the given brokers. Each is put off by hold, so that other replicas pass it
// over now and take it up if this one dies.
func (s *Store) ClaimJobs(ctx context.Context, brokers []int32, limit int, hold time.Duration) ([]Job, error) {
	const due = ` WHERE due_at <= osbproxy_now() AND broker_id = ANY ($1) ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED`
	const q = `WITH o AS (
			UPDATE operations SET due_at = osbproxy_now() + $3 WHERE id = ANY (ARRAY(SELECT id FROM operations` + due + `))
			RETURNING broker_id, instance_id, id, ''
		), c AS (
			UPDATE credentials SET due_at = osbproxy_now() + $3 WHERE life = ANY (ARRAY(SELECT life FROM credentials` + due + `))
			RETURNING broker_id, instance_id, NULL::uuid, id
		) SELECT * FROM o UNION ALL SELECT * FROM c`
	return list(ctx, s, q, []any{brokers, limit, hold}, func(r pgx.CollectableRow) (j Job, err error) {
		var id *uuid.UUID
		err = r.Scan(&j.Instance.Broker, &j.Instance.ID, &id, &j.CredentialID)
		j.Operation = orZero(id)
		return j, err
	})
}

// ScheduleOperation sets when an operation is next due, or with the zero time
// that it needs no more work. It returns ErrConflict if the instance has been
// written since it was loaded, since that write may have set the time too.
func (s *Store) ScheduleOperation(ctx context.Context, in *state.Instance, id uuid.UUID, due time.Time) error {
	return s.exec(ctx, `UPDATE operations SET due_at = $2 WHERE id = $1
		AND coalesce((SELECT version FROM instances WHERE broker_id = $3 AND id = $4 FOR SHARE), 0) = $5`, id, orNull(due), in.Broker, in.ID, in.Version)
}

// Prune deletes one batch of what is older than retention: ended operations,
// ended bindings, and instances that we don't hold. It reports whether more may be left.
func (s *Store) Prune(ctx context.Context, retention time.Duration) (more bool, err error) {
	var cutoff time.Time
	if err := s.pool.QueryRow(ctx, `SELECT osbproxy_now() - $1::interval`, retention).Scan(&cutoff); err != nil {
		return false, err
	}
	for _, q := range []string{
		`DELETE FROM operations WHERE id = ANY (ARRAY(
			SELECT id FROM operations WHERE id < $2::uuid AND due_at IS NULL AND coalesce(ended_at, '-infinity') < $1
			ORDER BY id LIMIT $3 FOR UPDATE SKIP LOCKED))`,
		`DELETE FROM bindings WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM bindings WHERE ended_at < $1 AND life < $2::uuid LIMIT $3 FOR UPDATE SKIP LOCKED))`,
		`DELETE FROM instances WHERE life = ANY (ARRAY(
			SELECT life FROM instances i
			WHERE lapsed IN ('gone', 'unknown') AND life < $2::uuid AND updated_at < $1 AND (lapsed = 'gone' OR NOT placed)
				AND NOT EXISTS (SELECT FROM credentials c WHERE c.broker_id = i.broker_id AND c.instance_id = i.id)
			LIMIT $3 FOR UPDATE SKIP LOCKED))`,
	} {
		tag, err := s.pool.Exec(ctx, q, cutoff, state.FirstID(cutoff), pruneBatch)
		if err != nil {
			return false, err
		}
		more = more || tag.RowsAffected() == pruneBatch
	}
	return more, nil
}
