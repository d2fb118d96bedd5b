package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

// operationColumns are the instance's key, then those of appendOperation.
const operationColumns = `broker_id, instance_id, id, kind, state, upstream_status, reason, plan_id, binding_id, credential_id, due_at, ended_at, facts, sealed`

func (s *Store) appendOperation(args []any, op *state.Operation, clock state.Clock) []any {
	var sealed []byte
	if len(op.Detail.Requested)+len(op.Detail.Forwarded) > 0 {
		sealed = s.keys.seal(row{"operations", op.Instance, op.ID.String()}, encode(&op.Detail))
	}
	var ended time.Time
	if !op.Open() {
		ended = clock.Now()
	}
	return append(args, [16]byte(op.ID), string(op.Kind), string(op.State), op.Status, op.Reason, op.PlanID, op.BindingID, op.CredentialID,
		orNull(op.Due), orNull(ended), string(encode(&op.Facts)), sealed)
}

// RecordOperation adds to the history an operation that changes nothing else.
// It is dropped if the instance has been forgotten, and its values are if it is gone.
func (s *Store) RecordOperation(ctx context.Context, op *state.Operation, clock state.Clock) error {
	const q = `INSERT INTO operations (` + operationColumns + `)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, CASE WHEN state <> 'gone' THEN $14::bytea END
		FROM instances WHERE broker_id = $1 AND id = $2 FOR SHARE`
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.pool.Exec(ctx, q, s.appendOperation([]any{op.Instance.Broker, op.Instance.ID}, op, clock)...)
	return err
}

// EndBindingOperation ends the pending entries of a binding that is not shared.
// With onlyUnbind it leaves a pending bind alone.
func (s *Store) EndBindingOperation(ctx context.Context, key state.Key, bindingID string, end state.OperationState, onlyUnbind bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.pool.Exec(ctx, `UPDATE operations SET state = $4, ended_at = osbproxy_now()`+ofInstance+`
		AND binding_id = $3 AND state = 'pending' AND (kind = 'unbind' OR NOT $5)`, key.Broker, key.ID, bindingID, string(end), onlyUnbind)
	return err
}

// ListOperations returns a page of an instance's history, of one kind unless
// kind is "". The sealed values are opened only if reveal is set.
func (s *Store) ListOperations(ctx context.Context, key state.Key, kind state.Kind, page Page, reveal bool) ([]*state.Operation, error) {
	const q = `SELECT id, kind::text, state::text, upstream_status, reason, plan_id, binding_id, credential_id, ended_at, facts, CASE WHEN $6 THEN sealed END
		FROM operations` + ofInstance + ` AND id < $3 AND $4 IN ('', kind::text) ORDER BY broker_id DESC, instance_id DESC, id DESC LIMIT $5`
	return list(ctx, s, q, []any{key.Broker, key.ID, page.before(), string(kind), page.Limit, reveal}, func(r pgx.CollectableRow) (*state.Operation, error) {
		var (
			op            = &state.Operation{Instance: key}
			ended         *time.Time
			facts, sealed []byte
		)
		err := r.Scan(&op.ID, &op.Kind, &op.State, &op.Status, &op.Reason, &op.PlanID, &op.BindingID, &op.CredentialID, &ended, &facts, &sealed)
		if err != nil {
			return nil, err
		}
		op.EndedAt = orZero(ended)
		if sealed != nil {
			if err := unseal(s.keys, row{"operations", key, op.ID.String()}, sealed, &op.Detail); err != nil {
				return nil, err
			}
		}
		return op, decode(facts, &op.Facts)
	})
}

// EachUpdate visits a broker's newest updates, up to limit.
func (s *Store) EachUpdate(ctx context.Context, broker int32, limit int, visit func(id uuid.UUID, planID string, facts *state.Facts)) error {
	var (
		id     uuid.UUID
		planID string
		raw    []byte
	)
	rows, _ := s.pool.Query(ctx, `SELECT id, plan_id, facts FROM operations WHERE broker_id = $1 AND kind = 'update' ORDER BY id DESC LIMIT $2`, broker, limit)
	_, err := pgx.ForEachRow(rows, []any{&id, &planID, &raw}, func() error {
		var facts state.Facts
		if err := decode(raw, &facts); err != nil {
			return err
		}
		visit(id, planID, &facts)
		return nil
	})
	return err
}
