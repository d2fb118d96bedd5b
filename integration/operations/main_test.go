// Package operations tests what an operator does to a database: key rotation,
// migration, and opening the data of an earlier release.
package operations

import (
	"os"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// run runs a command that must exit with code, and print every part.
func run(t *testing.T, env []string, command string, code int, parts ...string) string {
	t.Helper()
	r := harness.Run(t, env, command)
	if r.Code != code {
		t.Fatalf("%s exited with %d, want %d:\n%s%s", command, r.Code, code, r.Stdout, r.Stderr)
	}
	harness.Holds(t, "the text", r.Stdout+r.Stderr, parts...)
	return strings.TrimSpace(r.Stdout)
}

// refusesToStart starts a proxy that must exit, and say every part.
func refusesToStart(t *testing.T, opts harness.ProxyOptions, parts ...string) string {
	t.Helper()
	p := harness.NewProxy(t, opts)
	p.Launch()
	if code := p.Wait(); code != 1 {
		t.Errorf("serve exited with %d, want 1", code)
	}
	harness.Holds(t, "the text", p.Logs(), parts...)
	return p.Logs()
}
