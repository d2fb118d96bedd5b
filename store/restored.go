package store

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// MarkRestored records that the database comes from a backup, and returns how
// many instances and credentials that affects. It needs no key: each instance
// is distrusted as it is next loaded.
func (s *Store) MarkRestored(ctx context.Context) (instances, credentials int64, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		version := strconv.FormatInt(newVersion(), 10)
		tag, err := tx.Exec(ctx, `UPDATE instances SET restored = true, version = `+version+`,
			state = CASE WHEN state = 'provisioning' THEN 'unknown' WHEN state IN ('updating', 'deprovisioning') THEN 'ready' ELSE state END,
			lapsed = CASE WHEN state = 'provisioning' THEN 'unknown' ELSE lapsed END`)
		if err != nil {
			return err
		}
		instances = tag.RowsAffected()
		if tag, err = tx.Exec(ctx, `UPDATE credentials SET state = 'retired', pinned = true, due_at = NULL, version = `+version); err != nil {
			return err
		}
		credentials = tag.RowsAffected()
		_, err = tx.Exec(ctx, `UPDATE operations SET due_at = NULL WHERE due_at IS NOT NULL;
			UPDATE operations SET state = 'uncertain', reason = 'The database was restored from a backup.', ended_at = osbproxy_now()
			WHERE state IN ('sending', 'pending')`)
		return err
	})
	return instances, credentials, err
}
