package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// BrokerName is a broker's identity in the database. An ID of 0 stands for a new one.
type BrokerName struct {
	ID         int32
	Name, Path string
	Upstreams  []UpstreamName
}

// UpstreamName is an upstream's identity within its broker. An ID of 0 stands for a new one.
type UpstreamName struct {
	ID   int32
	Name string
}

// Names returns every broker and upstream that has ever been configured.
func (s *Store) Names(ctx context.Context) ([]BrokerName, error) {
	const q = `SELECT b.id, b.name, b.path, array_agg(u.id ORDER BY u.id), array_agg(u.name ORDER BY u.id)
		FROM brokers b JOIN upstreams u ON u.broker_id = b.id GROUP BY b.id ORDER BY b.id`
	var version int64
	err := s.read(ctx, func(ctx context.Context) (err error) {
		version, err = s.version(ctx)
		return err
	})
	if err != nil || version == 0 {
		return nil, err
	}
	return list(ctx, s, q, nil, func(r pgx.CollectableRow) (b BrokerName, err error) {
		var (
			ids   []int32
			names []string
		)
		err = r.Scan(&b.ID, &b.Name, &b.Path, &ids, &names)
		for i, id := range ids {
			b.Upstreams = append(b.Upstreams, UpstreamName{id, names[i]})
		}
		return b, err
	})
}

// CountInstances returns how many instances exist, or may, at an upstream.
func (s *Store) CountInstances(ctx context.Context, upstream int32) (n int64, err error) {
	err = s.read(ctx, func(ctx context.Context) error {
		return s.pool.QueryRow(ctx, `SELECT count(*) FROM instances WHERE upstream_id = $1 AND placed AND state <> 'gone'`, upstream).Scan(&n)
	})
	return n, err
}

// RegisterNames gives each broker and upstream its name, and fills in the IDs
// of the new ones. An identity that had the name until now is set aside under
// a name that no configuration can use.
func (s *Store) RegisterNames(ctx context.Context, brokers []BrokerName) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK brokers IN SHARE ROW EXCLUSIVE MODE`); err != nil {
			return err
		}
		for i := range brokers {
			if err := registerBroker(ctx, tx, &brokers[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func registerBroker(ctx context.Context, tx pgx.Tx, b *BrokerName) error {
	var batch pgx.Batch
	if b.ID != 0 {
		batch.Queue(`UPDATE brokers SET name = name || '~' || id WHERE name = $2 AND id <> $1`, b.ID, b.Name)
		batch.Queue(`UPDATE brokers SET name = $2 WHERE id = $1 AND name <> $2`, b.ID, b.Name)
	}
	batch.Queue(`INSERT INTO brokers (name, path) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET path = $2 RETURNING id`, b.Name, b.Path).
		QueryRow(func(r pgx.Row) error { return r.Scan(&b.ID) })
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}

	batch = pgx.Batch{}
	for i := range b.Upstreams {
		u := &b.Upstreams[i]
		if u.ID != 0 {
			batch.Queue(`UPDATE upstreams SET name = name || '~' || id WHERE broker_id = $1 AND name = $3 AND id <> $2`, b.ID, u.ID, u.Name)
			batch.Queue(`UPDATE upstreams SET name = $2 WHERE id = $1 AND name <> $2`, u.ID, u.Name)
		}
		batch.Queue(`INSERT INTO upstreams (broker_id, name) VALUES ($1, $2) ON CONFLICT (broker_id, name) DO UPDATE SET name = $2 RETURNING id`, b.ID, u.Name).
			QueryRow(func(r pgx.Row) error { return r.Scan(&u.ID) })
	}
	return tx.SendBatch(ctx, &batch).Close()
}
