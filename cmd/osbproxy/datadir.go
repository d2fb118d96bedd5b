package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Files in the data directory, besides those of the private Postgres.
const (
	keyFile   = "encryption-key"
	tokenFile = "admin-token"
	// These two say where the running proxy and its Postgres are, for commands run beside it.
	adminURLFile    = "admin-url"
	databaseURLFile = "database-url"
)

// dataDir is where a proxy without --database-url keeps everything.
type dataDir string

// findDataDir returns the directory given, or else the user's default.
func findDataDir(given string) (dataDir, error) {
	if given != "" {
		abs, err := filepath.Abs(given)
		return dataDir(abs), err
	}
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return dataDir(filepath.Join(base, "osbproxy")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home directory to keep data in: give --data-dir or --database-url")
	}
	if runtime.GOOS == "darwin" {
		return dataDir(filepath.Join(home, "Library", "Application Support", "osbproxy")), nil
	}
	return dataDir(filepath.Join(home, ".local", "share", "osbproxy")), nil
}

func (d dataDir) path(name string) string { return filepath.Join(string(d), name) }

func (d dataDir) read(name string) (string, error) { return readSecret(d.path(name)) }

// write replaces a file whole, and durably: data sealed with a key must never outlive the key.
func (d dataDir) write(name, text string) error {
	f, err := os.CreateTemp(string(d), name+".new")
	if err != nil {
		return err
	}
	_, err = f.WriteString(text + "\n")
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), d.path(name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// readOrMake returns a secret from the directory, generating it the first time.
func (d dataDir) readOrMake(name string, generate func() string) (string, error) {
	text, err := d.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		text = generate()
		err = d.write(name, text)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the data directory: %w", err)
	}
	return text, nil
}
