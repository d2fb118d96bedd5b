package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// offline is this machine with a repository that no request can reach.
func offline() machine {
	m := thisMachine()
	m.repository = "offline:"
	return m
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustStart(t testing.TB, opts Options, m machine) *Server {
	t.Helper()
	s, err := start(t.Context(), opts, m)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

// quick saves initdb's flush, where a test does not depend on it.
func quick(dir string) Options { return Options{Dir: dir, Settings: map[string]string{"fsync": "off"}} }

// openDir is a temporary folder that Postgres's user can reach, unlike t.TempDir.
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "localpg-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// try runs statements and gives the first cell that the last one returns.
func try(url, sql string) (string, error) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	if err = errors.Join(err, conn.Close(ctx)); err != nil || len(results[len(results)-1].Rows) == 0 {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func want(t *testing.T, url, sql, value string) {
	t.Helper()
	if got, err := try(url, sql); err != nil || got != value {
		t.Fatalf("%s: got %q, %v; want %q", sql, got, err, value)
	}
}

func wantMode(t *testing.T, path string, mode os.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != mode {
		t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), mode)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

const (
	writeRow = "CREATE TABLE kept AS SELECT 42 AS n"
	readRow  = "SELECT n FROM kept"
)

func TestDataOutlivesARestartWhateverThePath(t *testing.T) {
	for name, path := range map[string]string{
		"spaces and signs": `a b/+'%"é&`, "comma": "a,b", "long": strings.Repeat("long name ", 20) + "end",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			closed := openDir(t)
			must(t, os.Chmod(closed, 0o700))
			opts := quick(filepath.Join(closed, path))
			s := mustStart(t, opts, offline())
			want(t, s.URL(), writeRow, "")
			must(t, s.Stop())
			select {
			case <-s.Done():
				t.Error("Stop counts as an exit of Postgres's own")
			default:
			}

			s = mustStart(t, Options{Dir: opts.Dir}, offline())
			want(t, s.URL(), readRow, "42")
			want(t, s.URL(), "SHOW fsync", "on")
			want(t, s.URL(), "SHOW listen_addresses", "")
			// Downloaded builds have no client programs.
			if dump, err := exec.LookPath(filepath.Join(s.BinDir(), "pg_dump")); err == nil {
				if out, err := exec.Command(dump, s.URL()).CombinedOutput(); err != nil || !bytes.Contains(out, []byte("kept")) {
					t.Errorf("pg_dump: %v\n%s", err, out)
				}
			}
			wantMode(t, closed, 0o700)
			wantMode(t, opts.Dir, 0o700)
		})
	}
}

func TestServerIsClosedToOthersAndLogsNoValues(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	opts := quick(openDir(t))
	opts.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s := mustStart(t, opts, offline())
	wantMode(t, opts.Dir, 0o700)
	wantMode(t, s.home.ours(".s.PGSQL.5432"), 0o700)
	wantMode(t, s.home.ours(passwordFile), 0o600)

	u, err := url.Parse(s.URL())
	must(t, err)
	password, _ := u.User.Password()
	u.User = url.UserPassword(role, "guess")
	var refusal *pgconn.PgError
	if _, err := try(u.String(), "SELECT 1"); !errors.As(err, &refusal) || refusal.Code != "28P01" {
		t.Errorf("a wrong password gave %v", err)
	}
	if _, err := try(s.URL(), "SELECT 'hush'::int"); err == nil {
		t.Error("the statement should fail")
	}
	if _, err := start(t.Context(), opts, offline()); !errors.Is(err, ErrInUse) {
		t.Errorf("a second server gave %v", err)
	}
	want(t, s.URL(), "SELECT 1", "1")
	must(t, s.Stop())
	if text := log.String(); !strings.Contains(text, "ready to accept") || strings.Contains(text, "hush") || strings.Contains(text, password) {
		t.Errorf("log:\n%s", text)
	}
}

func TestFolderThatHoldsOtherThingsKeepsItsMode(t *testing.T) {
	dir := openDir(t)
	must(t, os.Mkdir(filepath.Join(dir, "photos"), 0o755))
	if closeToOthers(dir) == nil {
		t.Error("no warning")
	}
	wantMode(t, dir, 0o755)
}

func TestDataOutlivesKillOfPostgres(t *testing.T) {
	t.Parallel()
	opts := Options{Dir: t.TempDir()}
	s := mustStart(t, opts, offline())
	want(t, s.URL(), writeRow, "")
	must(t, syscall.Kill(s.PID(), syscall.SIGKILL))
	<-s.Done()
	must(t, s.Stop())
	// After a reboot the dead server's process ID may be anyone's.
	for _, name := range []string{pidFile, ".s.PGSQL.5432.lock"} {
		must(t, os.WriteFile(s.home.ours(name), fmt.Appendf(nil, "%d\n", os.Getppid()), 0o600))
	}
	want(t, mustStart(t, opts, offline()).URL(), readRow, "42")
}

func TestFailedStartSaysWhyAndFreesTheDirectory(t *testing.T) {
	t.Parallel()
	opts := quick(t.TempDir())
	opts.Settings["no_such_setting"] = "1"
	if _, err := start(t.Context(), opts, offline()); err == nil || !strings.Contains(err.Error(), "no_such_setting") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
	want(t, mustStart(t, quick(opts.Dir), offline()).URL(), "SELECT 1", "1")
}

func TestDamagedClusterIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, homeDir, dataDir, "base"), 0o700))
	if _, err := start(t.Context(), quick(dir), offline()); err == nil || !strings.Contains(err.Error(), "PG_VERSION") {
		t.Errorf("got %v", err)
	}
	wantMode(t, filepath.Join(dir, homeDir, dataDir, "base"), 0o700)
}

func TestWorksWithoutProc(t *testing.T) {
	t.Parallel()
	m, opts := offline(), quick(t.TempDir())
	m.descriptors, m.stateDir = filepath.Join(opts.Dir, "none"), openDir(t)
	s := mustStart(t, opts, m)
	want(t, s.URL(), writeRow, "")
	must(t, s.Stop())
	want(t, mustStart(t, opts, m).URL(), readRow, "42")
}

func BenchmarkStartOnExistingDirectory(b *testing.B) {
	opts := Options{Dir: b.TempDir()}
	must(b, mustStart(b, opts, offline()).Stop())
	for b.Loop() {
		s := mustStart(b, opts, offline())
		b.StopTimer()
		must(b, s.Stop())
		b.StartTimer()
	}
}
