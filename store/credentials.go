package store

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

// Every change to a credential is conditional on the version that was read,
// and returns ErrConflict otherwise. A bind that joins changes no version: it
// holds the row FOR SHARE, so whoever locks the row sees all of its bindings.

const (
	ofCredential   = ofInstance + ` AND id = $3`
	ofItsBindings  = ofInstance + ` AND credential_id = $3`
	lockCredential = `SELECT FROM credentials` + ofCredential + ` AND version = $4 FOR UPDATE`

	insertCredential = `INSERT INTO credentials (broker_id, instance_id, id, version, state, due_at, sealed, life, name, scope, slot, own, pinned)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, false FROM instances
		WHERE broker_id = $1 AND id = $2 AND life = $13 AND state <> 'gone' FOR SHARE`
	updateCredential = `UPDATE credentials SET version = $4, state = $5, due_at = $6, sealed = $7` + ofCredential + ` AND version = $8`
)

// credentialArgs gives c a new version and returns the arguments that its
// statements begin with. After a failed write c must be read again.
func (s *Store) credentialArgs(c *state.Credential) []any {
	c.Version = newVersion()
	sealed := s.keys.seal(row{"credentials", c.Instance, c.ID}, encode(&c.Secret))
	return []any{c.Instance.Broker, c.Instance.ID, c.ID, c.Version, string(c.State), orNull(c.Due), sealed}
}

func (s *Store) insertCredential(ctx context.Context, tx pgx.Tx, in *state.Instance, c *state.Credential) error {
	args := append(s.credentialArgs(c), c.Life, c.Name, c.Scope, c.Slot, c.Own, in.Life)
	return changed(tx.Exec(ctx, insertCredential, args...))
}

func (s *Store) updateCredential(ctx context.Context, tx pgx.Tx, c *state.Credential) error {
	read := c.Version
	return changed(tx.Exec(ctx, updateCredential, append(s.credentialArgs(c), read)...))
}

// onCredential runs steps with the credential locked at the version that was read.
func (s *Store) onCredential(ctx context.Context, c *state.Credential, steps func(context.Context, pgx.Tx) error) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := changed(tx.Exec(ctx, lockCredential, c.Instance.Broker, c.Instance.ID, c.ID, c.Version)); err != nil {
			return err
		}
		return steps(ctx, tx)
	})
}

// lockSlot keeps others from giving c's name to a credential until the
// transaction ends, and reports whether one made after since holds it. The
// unique index covers only credentials that we made; this covers named ones too.
func lockSlot(ctx context.Context, tx pgx.Tx, c *state.Credential, since uuid.UUID) (taken bool, err error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended(encode($1, 'hex'), 0))`, c.Slot); err != nil {
		return false, err
	}
	const q = `SELECT EXISTS (SELECT FROM credentials WHERE slot = $1 AND state IN ('creating', 'live') AND (life > $2 OR own AND $3))`
	err = tx.QueryRow(ctx, q, c.Slot, since, c.Own).Scan(&taken)
	return taken, err
}

// CreateCredential records a new credential with its first binding, on an
// instance that is still the one that was read.
func (s *Store) CreateCredential(ctx context.Context, in *state.Instance, c *state.Credential, b *state.Binding) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		taken, err := lockSlot(ctx, tx, c, uuid.Nil)
		if err != nil {
			return err
		}
		if taken && c.Own {
			return ErrConflict
		}
		if err := s.insertCredential(ctx, tx, in, c); err != nil {
			return err
		}
		return changed(tx.Exec(ctx, `INSERT INTO bindings (broker_id, instance_id, id, life, credential_id, digest) VALUES ($1, $2, $3, $4, $5, $6)`,
			in.Broker, in.ID, b.ID, b.Life, c.ID, b.Digest))
	})
}

// AdoptOrphan records an upstream binding of ours that has no row any more, so that it is unbound.
func (s *Store) AdoptOrphan(ctx context.Context, in *state.Instance, c *state.Credential) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error { return s.insertCredential(ctx, tx, in, c) })
}

// SaveCredential commits a change that leaves the credential's bindings as they are.
func (s *Store) SaveCredential(ctx context.Context, c *state.Credential) error {
	read := c.Version
	return s.exec(ctx, updateCredential, append(s.credentialArgs(c), read)...)
}

// SettleCredential is SaveCredential for the end of an asynchronous bind or
// unbind, which also ends the history's entries that wait for it.
func (s *Store) SettleCredential(ctx context.Context, c *state.Credential, end state.OperationState) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := s.updateCredential(ctx, tx, c); err != nil {
			return err
		}
		return endCredentialOperations(ctx, tx, c, end)
	})
}

func endCredentialOperations(ctx context.Context, tx pgx.Tx, c *state.Credential, end state.OperationState) error {
	_, err := tx.Exec(ctx, `UPDATE operations SET state = $4, ended_at = osbproxy_now()`+ofItsBindings+` AND state = 'pending'`,
		c.Instance.Broker, c.Instance.ID, c.ID, string(end))
	return err
}

// JoinCredential adds a binding, and its entry in the history, to a credential
// that is still as it was read.
func (s *Store) JoinCredential(ctx context.Context, c *state.Credential, b *state.Binding, op *state.Operation, clock state.Clock) error {
	const q = `WITH b AS (
			INSERT INTO bindings (broker_id, instance_id, id, life, credential_id, digest)
			SELECT $1, $2, $9::text, $3::uuid, id, $15 FROM credentials` + ofInstance + ` AND id = $10::text AND version = $16 FOR SHARE
			ON CONFLICT DO NOTHING RETURNING 1)
		INSERT INTO operations (` + operationColumns + `)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14 FROM b`
	args := s.appendOperation(append(make([]any, 0, 16), c.Instance.Broker, c.Instance.ID), op, clock)
	return s.write(ctx, c.Instance, onCredential, q, append(args, b.Digest, c.Version))
}

// LeaveCredential removes a binding. If it was the last,
// the credential is saved as last leaves it; and if that is Revoking the
// binding stays, for the platform's retry, until the upstream has confirmed.
func (s *Store) LeaveCredential(ctx context.Context, c *state.Credential, bindingID string, last func(*state.Credential)) error {
	return s.onCredential(ctx, c, func(ctx context.Context, tx pgx.Tx) error {
		args := []any{c.Instance.Broker, c.Instance.ID, c.ID, bindingID}
		var held, wasLast bool
		const count = `SELECT EXISTS (SELECT FROM bindings` + ofItsBindings + ` AND id = $4), NOT EXISTS (SELECT FROM bindings` + ofItsBindings + ` AND id <> $4)`
		if err := tx.QueryRow(ctx, count, args...).Scan(&held, &wasLast); err != nil {
			return err
		}
		if !held {
			return ErrConflict
		}
		if wasLast {
			last(c)
		}
		if c.State != state.Revoking {
			if _, err := tx.Exec(ctx, `DELETE FROM bindings`+ofItsBindings+` AND id = $4`, args...); err != nil || !wasLast {
				return err
			}
		}
		if c.State == state.Orphaned {
			if err := endCredentialOperations(ctx, tx, c, state.Uncertain); err != nil {
				return err
			}
		}
		return s.updateCredential(ctx, tx, c)
	})
}

// ReinstateCredential puts a credential whose unbind had no effect back into
// service: as retired, if its name has been taken since the unbind began.
func (s *Store) ReinstateCredential(ctx context.Context, c *state.Credential, began time.Time) error {
	return s.onCredential(ctx, c, func(ctx context.Context, tx pgx.Tx) error {
		taken, err := lockSlot(ctx, tx, c, state.FirstID(began))
		if err != nil {
			return err
		}
		if taken {
			c.State, c.Due = state.Retired, time.Time{}
		}
		return s.updateCredential(ctx, tx, c)
	})
}

// Release says how a credential parts with its bindings.
type Release struct {
	// End is the last_operation answer that the bindings are left with, for
	// platforms that have yet to hear. With none they are deleted.
	End []byte
	// Operations is the state for the history's entries that wait for the credential.
	Operations state.OperationState
	// OnlyUnused makes it an ErrConflict for the credential to have a binding.
	OnlyUnused bool
	// Keep is a binding that stays, and the credential with it. It is an ErrConflict if it has gone.
	Keep string
}

// ReleaseCredential takes the bindings off a credential. One that is Orphaned
// is kept until it has been unbound; any other that has no binding left is deleted.
func (s *Store) ReleaseCredential(ctx context.Context, c *state.Credential, r Release) error {
	return s.onCredential(ctx, c, func(ctx context.Context, tx pgx.Tx) error {
		key := c.Instance
		if r.Keep != "" {
			if err := changed(tx.Exec(ctx, `SELECT FROM bindings`+ofItsBindings+` AND id = $4`, key.Broker, key.ID, c.ID, r.Keep)); err != nil {
				return err
			}
			const end = `UPDATE operations SET state = 'succeeded', ended_at = osbproxy_now()` + ofItsBindings + ` AND binding_id = $4 AND state = 'pending'`
			if _, err := tx.Exec(ctx, end, key.Broker, key.ID, c.ID, r.Keep); err != nil {
				return err
			}
		}
		rows, _ := tx.Query(ctx, `DELETE FROM bindings`+ofItsBindings+` AND id <> $4 RETURNING id`, key.Broker, key.ID, c.ID, r.Keep)
		ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return err
		}
		if r.OnlyUnused && len(ids) > 0 {
			return ErrConflict
		}
		if r.End != nil {
			ends := make([][]byte, len(ids))
			for i, id := range ids {
				ends[i] = s.keys.seal(row{"bindings", key, id}, r.End)
			}
			_, err := tx.Exec(ctx, `INSERT INTO bindings (broker_id, instance_id, id, life, ended_at, sealed)
				SELECT $1, $2, id, $3, osbproxy_now(), sealed FROM unnest($4::text[], $5::bytea[]) AS ended (id, sealed)`, key.Broker, key.ID, c.Life, ids, ends)
			if err != nil {
				return err
			}
		}
		if err := endCredentialOperations(ctx, tx, c, r.Operations); err != nil {
			return err
		}
		if c.State == state.Orphaned || r.Keep != "" {
			return s.updateCredential(ctx, tx, c)
		}
		_, err = tx.Exec(ctx, `DELETE FROM credentials`+ofCredential, key.Broker, key.ID, c.ID)
		return err
	})
}

// DropOrphan deletes an orphaned credential that the upstream has confirmed gone.
func (s *Store) DropOrphan(ctx context.Context, c *state.Credential) error {
	return s.exec(ctx, `DELETE FROM credentials`+ofCredential+` AND version = $4 AND state = 'orphaned'`, c.Instance.Broker, c.Instance.ID, c.ID, c.Version)
}

// DropEndedBinding deletes a binding that has ended, once its platform has heard.
func (s *Store) DropEndedBinding(ctx context.Context, b *state.Binding) error {
	return s.exec(ctx, `DELETE FROM bindings`+ofInstance+` AND id = $3 AND credential_id IS NULL`, b.Instance.Broker, b.Instance.ID, b.ID)
}
