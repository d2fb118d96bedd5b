// Package testdb gives tests real Postgres databases.
//
// The server is the one at OSBPROXY_TEST_DATABASE_URL, else a container where
// Docker answers, else a private Postgres. With OSBPROXY_TEST_PGBOUNCER=1 the
// databases are reached through PgBouncer in transaction mode. A server that
// cannot be had fails the test.
package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"osbproxy/internal/localpg"
)

const patience = 5 * time.Minute

// shared gives the test binary's server, starting it on first use. Main sets it
// before any test runs.
var shared func() (*server, error)

type server struct {
	admin  string // straight to Postgres
	front  string // what tests connect to
	binDir string // empty unless it is the private Postgres
	stops  []func() error
}

// Main runs a package's tests and then stops what they needed:
//
//	func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }
func Main(m *testing.M) int {
	s := &server{}
	shared = sync.OnceValues(func() (*server, error) { return s, s.start() })
	code := m.Run()
	if err := s.stop(); err != nil {
		fmt.Fprintln(os.Stderr, "testdb:", err)
		return 1
	}
	return code
}

// New gives the URL of an empty database, which is dropped when the test ends.
func New(t testing.TB) string {
	t.Helper()
	s := mustShared(t)
	name := "test_" + strings.ToLower(rand.Text())
	if err := execute(s.admin, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatalf("testdb: create a database: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(s.admin, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("testdb: drop the database: %v", err)
		}
	})
	u, err := url.Parse(s.front)
	if err != nil {
		t.Fatal("testdb: OSBPROXY_TEST_DATABASE_URL must have the form postgres://user:password@host/database")
	}
	u.Path = "/" + name
	return u.String()
}

// Tool gives the path of a Postgres program such as pg_dump or psql, from the
// server's own installation where that is known. A downloaded Postgres has none
// of these, so only tests tagged extra may ask.
func Tool(t testing.TB, name string) string {
	t.Helper()
	candidates := []string{filepath.Join(mustShared(t).binDir, name), name}
	packaged, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	slices.Reverse(packaged)
	for _, candidate := range append(candidates, packaged...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("testdb: %s is not installed (apt install postgresql-client)", name)
	return ""
}

// FreePort gives a loopback port for a server that stops and comes back. It lies
// below the range that the system hands out, so no connection takes it meanwhile.
func FreePort() (int, error) {
	var err error
	for range 100 {
		port := 10000 + mathrand.IntN(22000)
		if err = tryBind(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// tryBind holds off forks: a child would keep the socket, and with it the
// port, until it has started its program.
func tryBind(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}), syscall.Close(fd))
}

func mustShared(t testing.TB) *server {
	t.Helper()
	if shared == nil {
		t.Fatal("testdb: the package needs func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }")
	}
	s, err := shared()
	if err != nil {
		t.Fatalf("testdb: %v", err)
	}
	return s
}

func (s *server) start() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	switch s.admin = os.Getenv("OSBPROXY_TEST_DATABASE_URL"); {
	case s.admin != "":
	case dockerAnswers(ctx, dockerHosts()):
		err = s.startContainer(ctx)
	default:
		err = s.startPrivate(ctx)
	}
	s.front = s.admin
	if err == nil && os.Getenv("OSBPROXY_TEST_PGBOUNCER") == "1" {
		err = s.startPgBouncer(ctx)
	}
	return err
}

func (s *server) stop() (err error) {
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop())
	}
	return err
}

func (s *server) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "osbproxy-testdb-")
	if err == nil {
		s.stops = append(s.stops, func() error { return os.RemoveAll(dir) })
	}
	return dir, err
}

func (s *server) startPrivate(ctx context.Context) error {
	dir, err := s.tempDir()
	if err != nil {
		return err
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	pg, err := localpg.Start(ctx, localpg.Options{Dir: dir, Port: port, Settings: map[string]string{
		"fsync": "off", "full_page_writes": "off", "max_connections": "500",
	}})
	if err != nil {
		return err
	}
	s.admin, s.binDir, s.stops = pg.URL(), pg.BinDir(), append(s.stops, pg.Stop)
	return nil
}

func execute(databaseURL, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
