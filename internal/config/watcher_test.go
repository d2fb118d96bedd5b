package config

import (
	"os"
	"path/filepath"
	"testing"
)

func polls(t *testing.T, w *Watcher, want ...bool) {
	t.Helper()
	for i, changed := range want {
		if w.Changed() != changed {
			t.Fatalf("call %d of Changed gave %t", i+1, !changed)
		}
	}
}

func reload(t *testing.T, w *Watcher) *Config {
	t.Helper()
	c, err := w.Load()
	must(t, err)
	return c
}

func TestWatcherWaitsUntilAChangeHasSettled(t *testing.T) {
	dir := t.TempDir()
	w := NewWatcher(save(t, dir, minimal))
	reload(t, w)
	save(t, dir, minimal)
	polls(t, w, false, false)
	save(t, dir, minimal[:40])
	polls(t, w, false)
	save(t, dir, edited("sql", "db"))
	polls(t, w, false, true, true)
	if name := reload(t, w).Brokers[0].Name; name != "db" {
		t.Errorf("the broker is %s", name)
	}
	polls(t, w, false, false)
}

func TestWatcherFollowsASwappedSymlink(t *testing.T) {
	dir, text := t.TempDir(), edited("password: s3cret", "password_file: secret")
	mount := func(password string) {
		must(t, os.Symlink(filepath.Dir(save(t, t.TempDir(), text, "secret", password)), filepath.Join(dir, "..next")))
		must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	mount("old")
	for _, name := range []string{"c.yaml", "secret"} {
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	w := NewWatcher(filepath.Join(dir, "c.yaml"))
	reload(t, w)
	mount("new")
	polls(t, w, false, true)
	if password := first(reload(t, w)).Auth.Password; password != "new" {
		t.Errorf("the password is %s", password)
	}
}

func TestWatcherNoticesAMissingFileAppearAfterARefusal(t *testing.T) {
	dir, text := t.TempDir(), edited("password: s3cret", "password_file: late")
	w := NewWatcher(save(t, dir, text))
	if _, err := w.Load(); err == nil {
		t.Fatal("a missing file was admitted")
	}
	polls(t, w, false, false)
	save(t, dir, text, "late", "here")
	polls(t, w, false, true)
	reload(t, w)
}
