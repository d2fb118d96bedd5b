package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"osbproxy/internal/state"
)

const (
	rekeyBatch = 500
	// noteWait is long enough for every running replica to call NoteKey.
	noteWait = 7 * time.Second
)

// sealedTable says how to walk a table that has a sealed column.
type sealedTable struct {
	name string
	// instance and id are expressions for the parts of a row's identity.
	instance, id string
	// key is the table's order, and at the same for one row, from its identity in $1 to $3.
	key, at string
}

func sealedTables() []sealedTable {
	const byID, atID = "broker_id, instance_id, id", "$1::integer, $2::text, $3::text"
	return []sealedTable{
		{"instances", "id", "''::text", "broker_id, id, ''::text", atID},
		{"operations", "instance_id", "id::text", byID, "$1::integer, $2::text, coalesce(nullif($3::text, '')::uuid, '00000000-0000-0000-0000-000000000000')"},
		{"credentials", "instance_id", "id", byID, atID},
		{"bindings", "instance_id", "id", byID, atID},
	}
}

// checkKeys refuses keys that can't open what may be stored, then notes the
// key that we seal with. The lock makes one of two first starts see the other.
func (s *Store) checkKeys(ctx context.Context) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK sealing_keys IN SHARE ROW EXCLUSIVE MODE`); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT fingerprint FROM sealing_keys`)
		used, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
		if err != nil {
			return err
		}
		for _, fingerprint := range used {
			if s.keys.find(fingerprint) == nil {
				return errors.New("the database is sealed with another encryption key: give that key in --encryption-key (while keys are being changed, list both until `osbproxy rekey` has finished)")
			}
		}
		_, err = tx.Exec(ctx, noteKey, s.keys.current())
		return err
	})
}

// noteKey writes its row anew each time, which CheckRotation takes as a sign of life.
const noteKey = `INSERT INTO sealing_keys VALUES ($1) ON CONFLICT (fingerprint) DO UPDATE SET fingerprint = $1`

// NoteKey records that this replica is sealing with its first key. A serving
// replica calls it every five seconds.
func (s *Store) NoteKey(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, noteKey, s.keys.current())
	return err
}

// CheckRotation refuses while a running replica seals with any key but the
// first: it might not open what Rekey seals, and would outdate Rekey's work.
// It changes nothing, and takes some seconds if there is a key to rotate away from.
func CheckRotation(ctx context.Context, url string, keys *Keyring) error {
	s, err := Connect(ctx, url)
	if err != nil {
		return err
	}
	defer s.Close()
	// A database of another format, or keys that don't fit, are for Open to explain.
	if version, err := s.version(ctx); err != nil || version != SchemaVersion() {
		return err
	}
	var others [][]byte
	for _, key := range keys.keys[1:] {
		others = append(others, key.fingerprint)
	}
	const q = `SELECT coalesce(string_agg(xmin::text, ' ' ORDER BY fingerprint), '') FROM sealing_keys WHERE fingerprint = ANY ($1) AND fingerprint <> $2`
	var before, after string
	if err := s.pool.QueryRow(ctx, q, others, keys.current()).Scan(&before); err != nil || before == "" {
		return err
	}
	select {
	case <-time.After(noteWait):
	case <-ctx.Done():
		return errors.New("interrupted before anything was changed")
	}
	if err := s.pool.QueryRow(ctx, q, others, keys.current()).Scan(&after); err != nil || after == before || after == "" {
		return err
	}
	return errors.New("a running replica still seals with an old key, so nothing was changed: restart every replica with the keys OLD,NEW, then with NEW,OLD, then run `osbproxy rekey` again")
}

// CountOldSeals returns how many rows are sealed with any key but the first.
func (s *Store) CountOldSeals(ctx context.Context) (int64, error) {
	var total int64
	for _, t := range sealedTables() {
		var n int64
		q := fmt.Sprintf(`SELECT count(*) FROM %s WHERE substring(sealed FOR %d) <> $1`, t.name, fingerprintSize)
		if err := s.pool.QueryRow(ctx, q, s.keys.current()).Scan(&n); err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// Rekey seals every row anew with the first key, while replicas go on
// serving, and then releases the other keys. It can be interrupted and run
// again. It calls progress with the number of rows in each batch.
func (s *Store) Rekey(ctx context.Context, progress func(rows int)) error {
	for _, t := range sealedTables() {
		for after, more := (row{}), true; more; {
			var err error
			if after, more, err = s.rekeyBatch(ctx, t, after, progress); err != nil {
				return err
			}
		}
	}
	left, err := s.CountOldSeals(ctx)
	if err != nil {
		return err
	}
	if left > 0 {
		return fmt.Errorf("%d rows have been sealed with an old key meanwhile: restart every replica with the new key first in --encryption-key, then run `osbproxy rekey` again", left)
	}
	_, err = s.pool.Exec(ctx, `DELETE FROM sealing_keys WHERE fingerprint <> $1`, s.keys.current())
	return err
}

func (s *Store) rekeyBatch(ctx context.Context, t sealedTable, after row, progress func(int)) (last row, more bool, err error) {
	find := fmt.Sprintf(`SELECT broker_id, %s, %s, sealed FROM %s WHERE (%s) > (%s) AND substring(sealed FOR %d) <> $4 ORDER BY %[4]s LIMIT %[7]d`,
		t.instance, t.id, t.name, t.key, t.at, fingerprintSize, rekeyBatch)
	// A row that a replica has written since is left as the replica wrote it.
	swap := fmt.Sprintf(`UPDATE %s SET sealed = $4 WHERE (%s) = (%s) AND sealed = $5`, t.name, t.key, t.at)

	var (
		key    state.Key
		id     string
		sealed []byte
		batch  pgx.Batch
	)
	rows, _ := s.pool.Query(ctx, find, after.instance.Broker, after.instance.ID, after.id, s.keys.current())
	_, err = pgx.ForEachRow(rows, []any{&key.Broker, &key.ID, &id, &sealed}, func() error {
		last = row{t.name, key, id}
		plain, err := s.keys.open(last, sealed)
		batch.Queue(swap, key.Broker, key.ID, id, s.keys.seal(last, plain), sealed)
		return err
	})
	if err != nil || batch.Len() == 0 {
		return last, false, err
	}
	if err := conflict(s.pool.SendBatch(ctx, &batch).Close()); err != nil {
		if errors.Is(err, ErrConflict) {
			return after, true, nil
		}
		return last, false, err
	}
	progress(batch.Len())
	return last, true, nil
}
