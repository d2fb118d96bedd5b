// Package store keeps all of the proxy's state in Postgres. Each exported
// method is one read or one state change, and owns its transaction.
package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// requestTimeout bounds each step that a platform waits for, so that a
	// database that has gone silent gives a 503 rather than a hang.
	requestTimeout = 5 * time.Second
	defaultConns   = 8
)

// ErrConflict says that somebody else changed the row first. Nothing was
// written: read it again and decide again.
var ErrConflict = errors.New("the row has changed since it was read")

// Store is a pool of connections to one database.
type Store struct {
	pool *pgxpool.Pool
	keys *Keyring
	// The statements that every request makes go through these. Reads are apart, so that they wait for no disk.
	reads, writes combiner
}

// Open connects, migrates, and checks that keys can open what is stored.
// With nil keys the store is good only for work that touches nothing sealed.
func Open(ctx context.Context, url string, keys *Keyring) (*Store, error) {
	s, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	s.keys = keys
	if err = s.migrate(ctx); err == nil && keys != nil {
		err = s.checkKeys(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Connect is Open for a caller that must change nothing, and reads nothing sealed.
func Connect(ctx context.Context, url string) (*Store, error) {
	cfg, err := poolConfig(ctx, url)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, reads: combiner{pool: pool}, writes: combiner{pool: pool}}, nil
}

func poolConfig(ctx context.Context, url string) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message can quote the password.
		return nil, errors.New("--database-url cannot be read, or names a file that can't: write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = defaultConns
	}
	conn := cfg.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = requestTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "osbproxy"
	}

	probe, err := pgx.ConnectConfig(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the database (%s): check --database-url and that Postgres is running", strings.Join(strings.Fields(err.Error()), " "))
	}
	defer probe.Close(ctx) //nolint:errcheck // it has only read
	var pid, version int64
	const q = `SELECT pg_backend_pid(), current_setting('server_version_num')::integer`
	if err := probe.QueryRow(ctx, q, pgx.QueryExecModeSimpleProtocol).Scan(&pid, &version); err != nil {
		return nil, fmt.Errorf("cannot query the database: %w", err)
	}
	if version < 140000 {
		return nil, fmt.Errorf("the database runs Postgres %d: upgrade it to 14 or later", version/10000)
	}
	// A pooler announces a process ID of its own, and may run each transaction
	// on another server connection, where a named statement doesn't exist.
	if pid != int64(probe.PgConn().PID()) && !strings.Contains(url, "default_query_exec_mode") {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return cfg, nil
}

// Close waits for the connections in use, and closes all.
func (s *Store) Close() { s.pool.Close() }

// PoolStats reports on the connection pool.
func (s *Store) PoolStats() *pgxpool.Stat { return s.pool.Stat() }

// read runs a read for a waiting caller.
func (s *Store) read(ctx context.Context, query func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.reconnecting(ctx, func() error { return query(ctx) })
}

// reconnecting runs a read. After a restart of Postgres the pool is full of
// dead connections, so a failure empties it and earns one more try.
func (s *Store) reconnecting(ctx context.Context, read func() error) error {
	err := read()
	if err == nil || ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || !connectionLost(err) {
		return err
	}
	s.pool.Reset()
	return read()
}

func connectionLost(err error) bool {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Severity == "FATAL"
	}
	return true
}

// exec runs one conditional statement, which must change a row.
func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return changed(s.pool.Exec(ctx, sql, args...))
}

// transact runs steps in one transaction for a waiting caller.
func (s *Store) transact(ctx context.Context, steps func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return conflict(pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return steps(ctx, tx) }))
}

func changed(tag pgconn.CommandTag, err error) error {
	if err == nil && tag.RowsAffected() == 0 {
		return ErrConflict
	}
	return conflict(err)
}

// conflict recognizes the errors by which Postgres says that a rival came first.
func conflict(err error) error {
	const uniqueViolation, deadlock = "23505", "40P01"
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && (pgErr.Code == uniqueViolation || pgErr.Code == deadlock) {
		return ErrConflict
	}
	return err
}

// newVersion is random rather than a count, so that a row that was deleted and
// made again never passes for the one that a slow writer read.
func newVersion() int64 { return rand.Int64() | 1 }

// orNull stores a zero value as NULL.
func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// orZero reads NULL as the zero value.
func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
