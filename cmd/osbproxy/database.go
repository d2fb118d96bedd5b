package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"osbproxy/internal/localpg"
	"osbproxy/store"
)

type databaseFlags struct {
	DatabaseURL     string `name:"database-url" placeholder:"URL" help:"Postgres 14 or later, as postgres://USER:PASSWORD@HOST/DATABASE. Default: the one in VCAP_SERVICES, else a private Postgres in the data directory."`
	DatabaseURLFile string `name:"database-url-file" placeholder:"FILE" help:"File that holds --database-url."`
	DataDir         string `placeholder:"DIR" help:"Where the private Postgres, and the generated key and token, are kept. Default: osbproxy in the user's data directory."`
}

type keyFlags struct {
	EncryptionKey     string `placeholder:"KEY[,KEY]" help:"32 bytes in base64; of several, the first seals and all open. Default without --database-url: generated into the data directory."`
	EncryptionKeyFile string `placeholder:"FILE" help:"File that holds --encryption-key."`
}

// url returns the database's URL, or "" for the private Postgres.
func (f databaseFlags) url() (string, error) {
	url, err := secret("database-url", f.DatabaseURL, f.DatabaseURLFile)
	if url != "" || err != nil {
		return url, err
	}
	return boundDatabase(os.Getenv("VCAP_SERVICES"))
}

// keyring returns nil if the key is the data directory's to give.
func (f keyFlags) keyring(external bool) (*store.Keyring, error) {
	text, err := secret("encryption-key", f.EncryptionKey, f.EncryptionKeyFile)
	switch {
	case err != nil:
		return nil, err
	case text != "":
		return store.ParseKeys(text)
	case external:
		return nil, usageError("--database-url needs --encryption-key: make one with `osbproxy keygen`, and keep it safe")
	}
	return nil, nil
}

// database is an open store and, where it is private, its Postgres.
type database struct {
	*store.Store
	// dir is "" with --database-url.
	dir      dataDir
	postgres *localpg.Server
}

// access says what a command needs of the database.
type access struct {
	// keys is nil for a command that touches nothing sealed.
	keys *keyFlags
	// alongside lets the command use the private Postgres of a running proxy.
	alongside bool
	// rotating has the database left untouched while a replica seals with an old key.
	rotating bool
	log      *slog.Logger
}

func (f databaseFlags) open(ctx context.Context, need access) (*database, error) {
	url, err := f.url()
	if err != nil {
		return nil, err
	}
	var keys *store.Keyring
	if need.keys != nil {
		if keys, err = need.keys.keyring(url != ""); err != nil {
			return nil, err
		}
	}
	db := &database{}
	if url == "" {
		url, err = db.startPrivate(ctx, f.DataDir, need)
	}
	if err == nil && need.keys != nil && keys == nil {
		var text string
		if text, err = db.dir.readOrMake(keyFile, store.NewKey); err == nil {
			keys, err = store.ParseKeys(text)
		}
	}
	if err == nil && need.rotating {
		err = store.CheckRotation(ctx, url, keys)
	}
	if err == nil {
		db.Store, err = store.Open(ctx, url, keys)
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func (db *database) startPrivate(ctx context.Context, given string, need access) (url string, err error) {
	if db.dir, err = findDataDir(given); err != nil {
		return "", err
	}
	db.postgres, err = localpg.Start(ctx, localpg.Options{Dir: string(db.dir), Log: need.log})
	if errors.Is(err, localpg.ErrInUse) && need.alongside {
		return db.dir.read(databaseURLFile)
	}
	if err != nil {
		return "", fmt.Errorf("cannot start the private Postgres: %w", err)
	}
	return db.postgres.URL(), db.dir.write(databaseURLFile, db.postgres.URL())
}

// failed is closed if the private Postgres exits by itself. It is nil for any other.
func (db *database) failed() <-chan struct{} {
	if db.postgres == nil {
		return nil
	}
	return db.postgres.Done()
}

func (db *database) close() error {
	if db.Store != nil {
		db.Close()
	}
	if db.postgres == nil {
		return nil
	}
	// They would point at nothing; that they are missing already is no fault.
	_, _ = os.Remove(db.dir.path(databaseURLFile)), os.Remove(db.dir.path(adminURLFile))
	return db.postgres.Stop()
}
