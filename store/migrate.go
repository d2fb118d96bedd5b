package store

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"osbproxy/migrations"
)

const (
	versionTable = "osbproxy_migrations"
	// migrationLock is "osbproxy" in ASCII.
	migrationLock = 0x6f736270726f7879
)

// SchemaVersion returns the format version that this program writes.
func SchemaVersion() int64 {
	names, _ := fs.Glob(migrations.Files(), "*.sql") // the pattern is valid
	return int64(len(names))
}

// Ready checks that the database answers and has all of our migrations. One
// that a newer replica has taken further is fine: that is a rolling upgrade.
func (s *Store) Ready(ctx context.Context) error {
	return s.read(ctx, func(ctx context.Context) error {
		version, err := s.version(ctx)
		if err == nil && version < SchemaVersion() {
			return fmt.Errorf("the database has format version %d, and this osbproxy needs %d", version, SchemaVersion())
		}
		return err
	})
}

// version is 0 for a database that has never been migrated.
func (s *Store) version(ctx context.Context) (int64, error) {
	var exists bool
	if err := s.pool.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, versionTable).Scan(&exists); err != nil || !exists {
		return 0, err
	}
	var version int64
	err := s.pool.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM `+versionTable).Scan(&version)
	return version, err
}

func (s *Store) migrate(ctx context.Context) error {
	version, err := s.version(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the database's format version: %w", err)
	case version > SchemaVersion():
		return fmt.Errorf("the database has format version %d, and this osbproxy knows only %d: run the newer release that wrote it", version, SchemaVersion())
	case version == SchemaVersion():
		return nil
	}
	if err := s.migrateUnderLock(ctx); err != nil {
		return fmt.Errorf("cannot migrate the database (%w): osbproxy needs a database or schema of its own, in which its user may create tables", err)
	}
	return nil
}

// migrateUnderLock holds the lock in an open transaction on a connection of
// its own, since a session's lock means nothing behind a transaction pooler.
func (s *Store) migrateUnderLock(ctx context.Context) error {
	cfg := s.pool.Config().ConnConfig
	guard, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return err
	}
	defer guard.Close(ctx) //nolint:errcheck // it has only held the lock
	return pgx.BeginFunc(ctx, guard, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
			return err
		}
		provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDB(*cfg), migrations.Files(),
			goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
		if err != nil {
			return err
		}
		defer provider.Close() //nolint:errcheck // each migration has committed or failed by then
		_, err = provider.Up(ctx)
		return err
	})
}
