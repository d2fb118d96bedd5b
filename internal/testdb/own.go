package testdb

import (
	"context"
	"syscall"
	"testing"

	"osbproxy/internal/localpg"
)

// Postgres is a server that one test has to itself, with fsync on and never
// behind PgBouncer. Call its methods from the test's goroutine.
type Postgres struct {
	t      testing.TB
	opts   localpg.Options
	server *localpg.Server
}

// Own starts a private Postgres that is stopped when the test ends.
func Own(t testing.TB) *Postgres {
	t.Helper()
	port, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	p := &Postgres{t: t, opts: localpg.Options{Dir: t.TempDir(), Port: port, Settings: map[string]string{"max_connections": "300"}}}
	p.Start()
	t.Cleanup(p.Stop)
	return p
}

// URL stays the same across restarts.
func (p *Postgres) URL() string { return p.server.URL() }

// Start brings the server back after Stop or Crash, and waits until it is ready.
func (p *Postgres) Start() {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	server, err := localpg.Start(ctx, p.opts)
	if err != nil {
		p.t.Fatalf("testdb: %v", err)
	}
	p.server = server
}

// Stop disconnects all clients and shuts the server down cleanly.
func (p *Postgres) Stop() {
	p.t.Helper()
	if err := p.server.Stop(); err != nil {
		p.t.Errorf("testdb: %v", err)
	}
}

// Crash kills the server with SIGKILL, so that the next Start has to recover.
func (p *Postgres) Crash() {
	p.t.Helper()
	if err := syscall.Kill(p.server.PID(), syscall.SIGKILL); err != nil {
		p.t.Fatalf("testdb: crash Postgres: %v", err)
	}
	<-p.server.Done()
	p.Stop()
}
