package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

// instanceColumns are read by instanceRow. Each is NULL where an outer join found no row.
const instanceColumns = `i.version, i.life, i.upstream_id, i.placed, i.restored, i.service_id, i.sealed`

type instanceRow struct {
	now       time.Time
	version   *int64
	life      *[16]byte
	upstream  *int32
	placed    *bool
	restored  *bool
	serviceID *string
	sealed    []byte
}

// targets returns where to scan osbproxy_now() and instanceColumns.
func (r *instanceRow) targets() []any {
	return []any{&r.now, &r.version, &r.life, &r.upstream, &r.placed, &r.restored, &r.serviceID, &r.sealed}
}

func (s *Store) instance(key state.Key, r *instanceRow) (*state.Instance, error) {
	clock := state.NewClock(r.now)
	if r.version == nil {
		return state.NewInstance(key, clock), nil
	}
	in := &state.Instance{Key: key, Version: *r.version, Life: *r.life, Upstream: *r.upstream, Placed: *r.placed, ServiceID: *r.serviceID, Clock: clock}
	if err := unseal(s.keys, row{"instances", key, ""}, r.sealed, &in.Knowledge); err != nil {
		return nil, err
	}
	if *r.restored {
		in.Distrust()
	}
	return in, nil
}

// LoadInstance returns an instance; one that has no row has Version 0.
func (s *Store) LoadInstance(ctx context.Context, key state.Key) (*state.Instance, error) {
	const q = `SELECT osbproxy_now(), ` + instanceColumns + `
		FROM (SELECT) one LEFT JOIN instances i ON i.broker_id = $1 AND i.id = $2`
	var r instanceRow
	err := s.query(ctx, q, []any{key.Broker, key.ID}, func(results pgx.BatchResults) error {
		return results.QueryRow().Scan(r.targets()...)
	})
	if err != nil {
		return nil, err
	}
	return s.instance(key, &r)
}

// Both statements take the arguments of instanceArgs, and change no row if a rival came first.
const (
	insertInstance = `INSERT INTO instances (broker_id, id, version, life, upstream_id, placed, state, lapsed, drift, service_id, plan_id, name, sealed, updated_at)
		SELECT $1, $2, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, osbproxy_now() WHERE $3::bigint = 0
		ON CONFLICT (broker_id, id) DO NOTHING`
	updateInstance = `UPDATE instances SET version = $4, life = $5, upstream_id = $6, placed = $7, state = $8, lapsed = $9, drift = $10,
			service_id = $11, plan_id = $12, name = $13, sealed = $14, restored = false, updated_at = osbproxy_now()
		WHERE broker_id = $1 AND id = $2 AND version = $3`
)

// The tails make one statement of an instance and its history: they follow
// "WITH i AS (", one of the statements above, and its arguments.
const (
	recordTail = ` RETURNING 1) INSERT INTO operations (` + operationColumns + `)
		SELECT $1, $2, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26 FROM i`
	progressTail = ` RETURNING 1), o AS (
		UPDATE operations SET state = $16, upstream_status = coalesce($17, upstream_status), reason = $18, due_at = $19,
			ended_at = CASE WHEN $20 THEN NULL ELSE coalesce(ended_at, osbproxy_now()) END
		WHERE id = $15 AND EXISTS (SELECT FROM i)) SELECT FROM i`
)

func (s *Store) instanceArgs(in *state.Instance, version int64) []any {
	var lapsed string
	current := in.State()
	planID, name := in.Listing()
	if current == state.Unknown || current == state.Gone {
		lapsed = string(current)
	}
	return append(make([]any, 0, 26), in.Broker, in.ID, in.Version, version, [16]byte(in.Life), in.Upstream, in.Placed,
		string(current), orNull(lapsed), len(in.Withheld) > 0, in.ServiceID, planID, orNull(searchable(name)),
		s.keys.seal(row{"instances", in.Key, ""}, encode(&in.Knowledge)))
}

// searchable makes a platform's text fit a text column and its index.
func searchable(name string) string {
	const limit = 512
	return strings.ToValidUTF8(strings.ReplaceAll(name[:min(len(name), limit)], "\x00", ""), "")
}

// SaveInstance commits an instance together with what its change means for the
// history and the credentials. It returns ErrConflict if the instance has been
// written since it was loaded, which is what makes a lease exclusive and fences
// a late writer. The common changes are one statement.
func (s *Store) SaveInstance(ctx context.Context, in *state.Instance, change state.Change) error {
	version := newVersion()
	sql, args := updateInstance, s.instanceArgs(in, version)
	if in.Version == 0 {
		sql = insertInstance
	}
	if op := change.Record; op != nil {
		if in.Rest == state.Gone {
			// The history of an instance that is gone holds no values.
			op.Detail = state.Detail{}
		}
		sql, args = "WITH i AS ("+sql+recordTail, s.appendOperation(args, op, in.Clock)
	} else if p := change.Progress; p != nil {
		sql = "WITH i AS (" + sql + progressTail
		args = append(args, [16]byte(p.ID), string(p.State), orNull(p.Status), p.Reason, orNull(p.Due), p.Open())
	}

	var err error
	if change.EndPending == nil && !change.Erase && !change.Retire {
		err = s.write(ctx, in.Key, onInstance, sql, args)
	} else {
		err = s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
			if err := changed(tx.Exec(ctx, sql, args...)); err != nil {
				return err
			}
			return tx.SendBatch(ctx, consequences(in, change)).Close()
		})
	}
	if err == nil {
		in.Version = version
	}
	return err
}

const ofInstance = ` WHERE broker_id = $1 AND instance_id = $2`

func consequences(in *state.Instance, change state.Change) *pgx.Batch {
	batch := &pgx.Batch{}
	// The operation that this change moves on is a new one, whatever becomes of the older.
	var spared [16]byte
	if change.Progress != nil {
		spared = change.Progress.ID
	}
	if end := change.EndPending; end != nil {
		batch.Queue(`UPDATE operations SET state = $3, reason = $4, due_at = NULL, ended_at = osbproxy_now()`+ofInstance+`
			AND state = 'pending' AND binding_id = '' AND id <> $5`, in.Broker, in.ID, string(end.State), end.Reason, spared)
	}
	if change.Retire {
		batch.Queue(`UPDATE credentials SET state = 'retired', due_at = NULL, version = $3`+ofInstance+` AND state = 'live'`, in.Broker, in.ID, newVersion())
	}
	if change.Erase {
		if in.Rest == state.Gone {
			spared = [16]byte{}
		}
		// The lock waits for binds that are joining, so that their bindings are seen and go too.
		batch.Queue(`SELECT FROM credentials`+ofInstance+` FOR UPDATE`, in.Broker, in.ID)
		batch.Queue(`DELETE FROM bindings`+ofInstance, in.Broker, in.ID)
		batch.Queue(`DELETE FROM credentials`+ofInstance, in.Broker, in.ID)
		batch.Queue(`UPDATE operations SET sealed = NULL`+ofInstance+` AND sealed IS NOT NULL AND id <> $3`, in.Broker, in.ID, spared)
	}
	return batch
}

// ForgetInstance deletes an instance with its history, unless it has
// credentials; it returns how many of those there are.
func (s *Store) ForgetInstance(ctx context.Context, in *state.Instance) (credentials int, err error) {
	err = s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		const lock = `SELECT FROM instances WHERE broker_id = $1 AND id = $2 AND version = $3 FOR UPDATE`
		if err := changed(tx.Exec(ctx, lock, in.Broker, in.ID, in.Version)); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `SELECT count(*) FROM credentials`+ofInstance, in.Broker, in.ID).Scan(&credentials)
		if err != nil || credentials > 0 {
			return err
		}
		_, err = tx.Exec(ctx, `WITH o AS (DELETE FROM operations`+ofInstance+`), b AS (DELETE FROM bindings`+ofInstance+`)
			DELETE FROM instances WHERE broker_id = $1 AND id = $2`, in.Broker, in.ID)
		return err
	})
	return credentials, err
}
