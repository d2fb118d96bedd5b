// Package cli tests the commands other than serve, through the built binary.
package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/jsonval"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

type result struct {
	harness.Result
	t    *testing.T
	args []string
}

// run ends the test unless the command exits with the code.
func run(t *testing.T, env []string, code int, args ...string) result {
	t.Helper()
	// The race detector would otherwise wait a second at each exit.
	r := harness.Run(t, append([]string{"GORACE=atexit_sleep_ms=0"}, env...), args...)
	if r.Code != code {
		t.Fatalf("%q exited with %d, not %d:\n%s%s", args, r.Code, code, r.Stdout, r.Stderr)
	}
	return result{r, t, args}
}

// says looks in both outputs, taking any run of white space for one space.
func (r result) says(parts ...string) result {
	r.t.Helper()
	contains(r.t, r.Stdout+r.Stderr, parts...)
	return r
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (r result) hides(parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.Stdout+r.Stderr, part) {
			r.t.Errorf("%q printed %q:\n%s%s", r.args, part, r.Stdout, r.Stderr)
		}
	}
}

func (r result) json(path ...string) any {
	r.t.Helper()
	value, err := jsonval.Parse([]byte(r.Stdout))
	if err != nil {
		r.t.Fatalf("stdout of %q: %v:\n%s", r.args, err, r.Stdout)
	}
	return harness.At(value, path...)
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// asWindows is text as Notepad saves it under "Unicode": UTF-16 with a mark, and CRLF.
func asWindows(text string) string {
	var saved []byte
	for _, r := range "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") {
		saved = append(saved, byte(r), byte(r>>8))
	}
	return string(saved)
}

func adminOf(p *harness.Proxy) []string {
	return []string{"OSBPROXY_ADMIN_URL=" + p.AdminURL(), "OSBPROXY_ADMIN_TOKEN=" + harness.AdminToken}
}

func TestAWordInTheWrongPlaceIsNotEchoed(t *testing.T) {
	t.Parallel()
	run(t, nil, 2, "check", "--broker-password", "-hunter2").says("--broker-password=VALUE").hides("hunter2")
	run(t, nil, 2, "check", "--database-url=", "hunter2").says("an argument too many").hides("hunter2")
	run(t, nil, 2, "statsu").says(`did you mean "status"`)
}

func TestShellCompletesCommandsAndFlags(t *testing.T) {
	t.Parallel()
	run(t, nil, 0, "completion", "bash").says("-C osbproxy osbproxy")
	run(t, []string{"COMP_LINE=osbproxy credentials re"}, 0).says("retire", "revoke").hides("list")
	run(t, []string{"COMP_LINE=osbproxy explain db --rev"}, 0).says("--reveal")
}
