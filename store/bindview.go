package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

// credentialColumns are read by credentialRow. Each is NULL where an outer join found no row.
const credentialColumns = `c.id, c.version, c.life, c.state, c.name, c.scope, c.slot, c.own, c.pinned, c.due_at, c.sealed`

type credentialRow struct {
	id, state, name, scope *string
	version                *int64
	life                   *[16]byte
	own, pinned            *bool
	due                    *time.Time
	slot, sealed           []byte
}

func (r *credentialRow) targets() []any {
	return []any{&r.id, &r.version, &r.life, &r.state, &r.name, &r.scope, &r.slot, &r.own, &r.pinned, &r.due, &r.sealed}
}

func (s *Store) credential(key state.Key, r *credentialRow) (*state.Credential, error) {
	c := &state.Credential{
		Instance: key, ID: *r.id, Version: *r.version, Life: *r.life, State: state.CredentialState(*r.state),
		Name: *r.name, Scope: *r.scope, Slot: r.slot, Own: *r.own, Pinned: *r.pinned, Due: orZero(r.due),
	}
	if err := unseal(s.keys, row{"credentials", key, c.ID}, r.sealed, &c.Secret); err != nil {
		return nil, err
	}
	if c.State == state.Retired {
		// A restore retires a credential without opening it, whatever call was under way.
		c.Enter(state.Retired, time.Time{})
	}
	return c, nil
}

// BindQuery names what a BindView should hold. Any field but Instance may be empty.
type BindQuery struct {
	Instance state.Key
	// BindingID also finds a credential of that ID.
	BindingID, CredentialID string
	Slot                    []byte
}

// LoadBindView reads an instance, a binding and the credentials that matter to
// it in one statement, so that they agree with each other.
func (s *Store) LoadBindView(ctx context.Context, q BindQuery) (*state.BindView, error) {
	const sql = `SELECT osbproxy_now(), ` + instanceColumns + `, b.id IS NOT NULL, b.credential_id, b.digest, b.sealed, ` + credentialColumns + `
		FROM (SELECT) one
		LEFT JOIN instances i ON i.broker_id = $1 AND i.id = $2
		LEFT JOIN bindings b ON b.broker_id = $1 AND b.instance_id = $2 AND b.id = $3
		LEFT JOIN LATERAL (
			SELECT * FROM credentials` + ofInstance + ` AND id = ANY (ARRAY[$3, $4, b.credential_id])
			UNION ALL
			SELECT * FROM credentials WHERE slot = $5 AND state IN ('creating', 'live')
		) c ON true`
	var (
		instance       instanceRow
		bound          bool
		credentialID   *string
		digest, ending []byte
		found          []credentialRow
	)
	result := func(results pgx.BatchResults) (err error) {
		rows, _ := results.Query()
		found, err = pgx.CollectRows(rows, func(r pgx.CollectableRow) (c credentialRow, err error) {
			err = r.Scan(append(append(instance.targets(), &bound, &credentialID, &digest, &ending), c.targets()...)...)
			return c, err
		})
		return err
	}
	err := s.query(ctx, sql, []any{q.Instance.Broker, q.Instance.ID, q.BindingID, q.CredentialID, q.Slot}, result)
	if err != nil {
		return nil, err
	}

	view := &state.BindView{}
	if view.Instance, err = s.instance(q.Instance, &instance); err != nil {
		return nil, err
	}
	if bound {
		view.Binding = &state.Binding{Instance: q.Instance, ID: q.BindingID, CredentialID: orZero(credentialID), Digest: digest}
		if ending != nil {
			if view.Binding.End, err = s.keys.open(row{"bindings", q.Instance, q.BindingID}, ending); err != nil {
				return nil, err
			}
		}
	}
	for i := range found {
		if found[i].id == nil || view.Credential(*found[i].id) != nil {
			continue
		}
		c, err := s.credential(q.Instance, &found[i])
		if err != nil {
			return nil, err
		}
		view.Credentials = append(view.Credentials, c)
	}
	return view, nil
}
