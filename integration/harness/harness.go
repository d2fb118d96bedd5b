// Package harness tests the built osbproxy from outside: real processes, real
// Postgres, real HTTP, and a reference broker whose faults are scripted.
//
//	func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
//
//	func TestRevertAfterFailureReachesBroker(t *testing.T) {
//		t.Parallel()
//		b := harness.NewBroker(t, harness.BrokerOptions{})
//		p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
//		p.Provision("db", `{"region":"eu","size":10}`).Want(201)
//		b.Next(harness.Update, harness.ApplyThenReply(500, `{}`))
//		p.Update("db", `{"region":"eu","size":20}`).Want(500)
//		p.Update("db", `{"region":"eu","size":10}`).Want(200)
//		harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":10}`)
//	}
//
// Whatever a function starts is stopped when the test ends. A method that can
// fail the test belongs on the test's goroutine; those named Try, and those
// that only read or script the broker, may be called from any.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"osbproxy/internal/testdb"
)

// Patience bounds every wait. Only a failing test waits this long.
const Patience = 60 * time.Second

// binary is set by Main before any test runs.
var binary string

// Main builds osbproxy, with the race detector if the tests have it, and runs
// the tests. OSBPROXY_TEST_BINARY names a binary to test instead.
func Main(m *testing.M) int {
	if binary = os.Getenv("OSBPROXY_TEST_BINARY"); binary != "" {
		return testdb.Main(m)
	}
	dir, err := os.MkdirTemp("", "osbproxy-binary-")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		binary = filepath.Join(dir, "osbproxy")
		// Tests may run it as another user.
		err = errors.Join(os.Chmod(dir, 0o755), build())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness: build osbproxy:", err)
		return 1
	}
	return testdb.Main(m)
}

func build() error {
	args := []string{"build", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, "./cmd/osbproxy")...)
	cmd.Dir, cmd.Stderr = Root(), os.Stderr
	return cmd.Run()
}

// Binary is the path of the osbproxy under test.
func Binary() string {
	touchSources()
	return binary
}

// touchSources keeps "go test" from replaying a cached result after the proxy
// has changed. The tests import none of it, but files that they look at count.
var touchSources = sync.OnceFunc(func() {
	for _, dir := range []string{"api", "broker", "cmd", "internal", "migrations", "store"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(path string, _ fs.DirEntry, _ error) error {
			_, _ = os.Stat(path)
			return nil
		})
	}
})

// Root is the folder that holds go.mod.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// Command prepares osbproxy to run in an empty folder that is also its HOME,
// with only PATH, TMPDIR and env ("NAME=value"; later entries win) beside it.
func Command(t testing.TB, env []string, args ...string) *exec.Cmd {
	return command(t.TempDir(), env, args)
}

func command(home string, env, args []string) *exec.Cmd {
	cmd := exec.Command(Binary(), args...)
	cmd.Dir = home
	cmd.Env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "GORACE=atexit_sleep_ms=0"}, env...)
	cmd.SysProcAttr = childAttributes()
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a Command to its end. A data race, a panic or a hang fails the test.
func Run(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := Command(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // the exit code tells
	if !hung.Stop() {
		t.Fatalf("osbproxy %s did not end:\n%s", strings.Join(args, " "), &stderr)
	}
	checkNoCrash(t, stderr.String())
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Eventually polls until done is true, for what offers no event to wait on.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// await waits until the channel is closed.
func await(t testing.TB, what string, event <-chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
}

// watched is a mutex over state that others wait on.
type watched struct {
	sync.Mutex
	changed chan struct{}
}

// notify wakes the waiters. The caller holds the lock.
func (w *watched) notify() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// until calls done under the lock after each change, and reports whether it came true in time.
func (w *watched) until(done func() bool) bool {
	deadline := time.After(Patience)
	for {
		w.Lock()
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		ok, changed := done(), w.changed
		w.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-deadline:
			return false
		}
	}
}
