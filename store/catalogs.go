package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"osbproxy/internal/catalog"
)

// StoredCatalog is the last good catalog of an upstream.
type StoredCatalog struct {
	*catalog.Catalog
	// APIVersion is the version that the upstream answered under.
	APIVersion string
	Age        time.Duration
}

// LoadCatalog returns an upstream's last good catalog with the plans that it
// has delisted, or nil if none has been seen.
func (s *Store) LoadCatalog(ctx context.Context, upstream int32) (*StoredCatalog, error) {
	const q = `SELECT body, api_version, osbproxy_now() - fetched_at, ARRAY(SELECT body FROM plans WHERE upstream_id = $1 ORDER BY digest)
		FROM catalogs WHERE upstream_id = $1`
	var (
		stored StoredCatalog
		body   []byte
		docs   [][]byte
	)
	err := s.read(ctx, func(ctx context.Context) error {
		if err := s.pool.QueryRow(ctx, q, upstream).Scan(&body, &stored.APIVersion, &stored.Age, &docs); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return nil
	})
	if err != nil || body == nil {
		return nil, err
	}
	plans := make([]*catalog.Plan, len(docs))
	for i, doc := range docs {
		if err := json.Unmarshal(doc, &plans[i]); err != nil {
			return nil, err
		}
	}
	stored.Catalog, err = catalog.Parse(body, plans)
	return &stored, err
}

// SaveCatalog stores a catalog that an upstream has just shown.
func (s *Store) SaveCatalog(ctx context.Context, upstream int32, c *catalog.Catalog, apiVersion string) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		const touch = `UPDATE catalogs SET api_version = $2, fetched_at = osbproxy_now() WHERE upstream_id = $1 AND sha256(body) = $3`
		sum := sha256.Sum256(c.Raw)
		if tag, err := tx.Exec(ctx, touch, upstream, searchable(apiVersion), sum[:]); err != nil || tag.RowsAffected() > 0 {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`INSERT INTO catalogs VALUES ($1, $2, $3, osbproxy_now())
			ON CONFLICT (upstream_id) DO UPDATE SET body = excluded.body, api_version = excluded.api_version, fetched_at = excluded.fetched_at`,
			upstream, c.Raw, searchable(apiVersion))
		var digests, docs [][]byte
		for _, p := range c.Plans {
			if p.Delisted {
				continue
			}
			doc, err := json.Marshal(p)
			if err != nil {
				return err
			}
			digest := sha256.Sum256([]byte(p.ServiceID + "\x00" + p.ID))
			digests, docs = append(digests, digest[:]), append(docs, doc)
		}
		batch.Queue(`INSERT INTO plans SELECT $1, * FROM unnest($2::bytea[], $3::bytea[])
			ON CONFLICT (upstream_id, digest) DO UPDATE SET body = excluded.body WHERE plans.body <> excluded.body`, upstream, digests, docs)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// LoadUnion returns a broker's last good union of catalogs, or nil.
func (s *Store) LoadUnion(ctx context.Context, broker int32) (body []byte, err error) {
	err = s.read(ctx, func(ctx context.Context) error {
		return s.pool.QueryRow(ctx, `SELECT catalog FROM brokers WHERE id = $1`, broker).Scan(&body)
	})
	return body, err
}

// SaveUnion stores a broker's union of catalogs.
func (s *Store) SaveUnion(ctx context.Context, broker int32, body []byte) error {
	return s.exec(ctx, `UPDATE brokers SET catalog = $2 WHERE id = $1`, broker, body)
}
