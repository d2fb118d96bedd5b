package store

import (
	"context"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

// searchWindow is how many of the newest instances a search reads through for
// text inside an ID or name. Beyond them the indexes find only beginnings.
const searchWindow = 50000

// Page selects rows newest first: up to Limit, older than Before unless that is zero.
type Page struct {
	Before uuid.UUID
	Limit  int
}

func (p Page) before() uuid.UUID {
	if p.Before == uuid.Nil {
		return uuid.Max
	}
	return p.Before
}

// Filter narrows a list. Empty fields select everything; an empty list that is not nil selects nothing.
type Filter struct {
	Brokers, Upstreams []int32
	Plans              []string
	InstanceID         string
	State              string
	Drift              *bool
	Search             string
}

func list[T any](ctx context.Context, s *Store, sql string, args []any, scan pgx.RowToFunc[T]) (items []T, err error) {
	err = s.read(ctx, func(ctx context.Context) error {
		rows, _ := s.pool.Query(ctx, sql, args...)
		items, err = pgx.CollectRows(rows, scan)
		return err
	})
	return items, err
}

// where builds a condition from fixed SQL; whatever a user typed becomes an argument.
type where struct {
	terms []string
	args  []any
}

func (w *where) arg(v any) string {
	w.args = append(w.args, v)
	return "$" + strconv.Itoa(len(w.args))
}

func (w *where) and(term string) { w.terms = append(w.terms, term) }

// oneOf uses "=" where it can, since only then does an index give the rows in order.
func oneOf[T any](w *where, column string, values []T) {
	if len(values) == 1 {
		w.and(column + " = " + w.arg(values[0]))
	} else if values != nil {
		w.and(column + " = ANY (" + w.arg(values) + ")")
	}
}

// instances applies the parts of a filter that are about the instance, i.
func (w *where) instances(f Filter) {
	oneOf(w, "i.broker_id", f.Brokers)
	oneOf(w, "i.upstream_id", f.Upstreams)
	oneOf(w, "i.plan_id", f.Plans)
	if f.InstanceID != "" {
		w.and("i.id = " + w.arg(f.InstanceID))
	}
	if f.Drift != nil {
		w.and("i.drift = " + strconv.FormatBool(*f.Drift))
	}
}

// page ends the statement. Its arguments ask for a plan of its own each time,
// since the best index depends on the values.
func (w *where) page(column string, p Page) (string, []any) {
	w.and(column + " < " + w.arg(p.before()))
	sql := " WHERE " + strings.Join(w.terms, " AND ") + " ORDER BY " + column + " DESC LIMIT " + w.arg(p.Limit)
	return sql, append([]any{pgx.QueryExecModeCacheDescribe}, w.args...)
}

// ListInstances returns a page of instances.
func (s *Store) ListInstances(ctx context.Context, f Filter, p Page) ([]*state.Instance, error) {
	var w where
	w.instances(f)
	switch state.InstanceState(f.State) {
	case "":
	case state.Unknown, state.Gone:
		w.and("i.lapsed = " + w.arg(f.State))
	case state.Ready:
		w.and("i.state = 'ready'")
	default:
		// The state has no index, but every operation under way has a due time.
		w.and("i.state = " + w.arg(f.State))
		w.and("(i.broker_id, i.id) IN (SELECT broker_id, instance_id FROM operations WHERE due_at IS NOT NULL)")
	}
	if f.Search != "" {
		w.search(f.Search)
	}
	tail, args := w.page("i.life", p)
	sql := `SELECT osbproxy_now(), ` + instanceColumns + `, i.broker_id, i.id FROM instances i` + tail
	return list(ctx, s, sql, args, func(r pgx.CollectableRow) (*state.Instance, error) {
		var (
			found instanceRow
			key   state.Key
		)
		if err := r.Scan(append(found.targets(), &key.Broker, &key.ID)...); err != nil {
			return nil, err
		}
		return s.instance(key, &found)
	})
}

func (w *where) search(text string) {
	from, to := w.arg(text), w.arg(text+"\U0010FFFF")
	lower := w.arg(strings.ToLower(text))
	w.and(`((i.broker_id = ANY (ARRAY(SELECT id FROM brokers)) AND i.id BETWEEN ` + from + ` AND ` + to + `)
		OR i.name BETWEEN ` + from + ` AND ` + to + `
		OR i.life = ANY (ARRAY(
			SELECT life FROM (SELECT life, id, name FROM instances ORDER BY life DESC LIMIT ` + strconv.Itoa(searchWindow) + `) newest
			WHERE strpos(lower(id), ` + lower + `) > 0 OR strpos(lower(name), ` + lower + `) > 0 OR strpos(name, ` + from + `) > 0)))`)
}

// ListedCredential is a credential, without its secret, with its upstream and number of bindings.
type ListedCredential struct {
	state.Credential
	Upstream int32
	Bindings int
}

// ListCredentials returns a page of credentials; with an ID, just that one.
func (s *Store) ListCredentials(ctx context.Context, f Filter, id string, p Page) ([]ListedCredential, error) {
	var w where
	w.instances(f)
	if id != "" {
		w.and("c.id = " + w.arg(id))
	}
	if f.State != "" {
		w.and("c.state = " + w.arg(f.State))
	}
	if f.Search != "" {
		text := w.arg(f.Search)
		w.and("(strpos(c.id, " + text + ") > 0 OR strpos(c.instance_id, " + text + ") > 0 OR strpos(lower(c.name), lower(" + text + ` COLLATE "C")) > 0)`)
	}
	tail, args := w.page("c.life", p)
	sql := `SELECT c.broker_id, c.instance_id, c.id, c.life, c.state, c.name, c.scope, c.own, c.pinned, i.upstream_id,
			(SELECT count(*) FROM bindings b WHERE b.broker_id = c.broker_id AND b.instance_id = c.instance_id AND b.credential_id = c.id)
		FROM credentials c JOIN instances i ON i.broker_id = c.broker_id AND i.id = c.instance_id` + tail
	return list(ctx, s, sql, args, func(r pgx.CollectableRow) (c ListedCredential, err error) {
		err = r.Scan(&c.Instance.Broker, &c.Instance.ID, &c.ID, &c.Life, &c.State, &c.Name, &c.Scope, &c.Own, &c.Pinned, &c.Upstream, &c.Bindings)
		return c, err
	})
}

// ListBindings returns a page of an instance's bindings: of one credential, unless credentialID is "".
func (s *Store) ListBindings(ctx context.Context, key state.Key, credentialID string, p Page) ([]state.Binding, error) {
	const q = `SELECT id, life, credential_id FROM bindings` + ofInstance + `
		AND credential_id IS NOT NULL AND $3 IN ('', credential_id) AND life < $4 ORDER BY life DESC LIMIT $5`
	return list(ctx, s, q, []any{key.Broker, key.ID, credentialID, p.before(), p.Limit}, func(r pgx.CollectableRow) (b state.Binding, err error) {
		err = r.Scan(&b.ID, &b.Life, &b.CredentialID)
		return b, err
	})
}
