//go:build extra

// Package deploy starts the built binary as the chart, the Compose file and the
// Cloud Foundry manifest would, and restores it from a real backup.
package deploy

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func source(path ...string) string {
	return filepath.Join(harness.Root(), "deploy", filepath.Join(path...))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

// decode reads YAML by the JSON tags of into.
func decode[T any](t *testing.T, text string, into *T) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(asJSON, into))
}

// localAddress stands in for a container's port.
func localAddress(t *testing.T) string {
	t.Helper()
	port, err := testdb.FreePort()
	harness.Must(t, err)
	return "127.0.0.1:" + strconv.Itoa(port)
}

func mapAll(r *strings.Replacer, list []string) (mapped []string) {
	for _, item := range list {
		mapped = append(mapped, r.Replace(item))
	}
	return mapped
}

func parseURL(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	harness.Must(t, err)
	return u
}

// launch starts a proxy and waits until it listens. It must exit cleanly on
// SIGTERM when the test ends.
func launch(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	harness.Must(t, cmd.Start())
	harness.Must(t, log.Close())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		if err := <-exited; err != nil || t.Failed() {
			t.Errorf("%v ended with %v:\n%s", cmd.Args, err, read(t, log.Name()))
		}
	})
	listening := regexp.MustCompile(`msg"?[=:]"?listening`)
	harness.Eventually(t, "the proxy to listen", func() bool { return len(exited) > 0 || listening.MatchString(read(t, log.Name())) })
	if len(exited) > 0 {
		t.Fatal("the proxy did not start")
	}
}

// works provisions through one replica, updates through another, and reads the result as an operator.
func works(t *testing.T, b *harness.Broker, one, another, admin *harness.Platform) {
	t.Helper()
	one.Provision("db", `{"region":"eu","size":10}`).Want(201)
	another.Update("db", `{"region":"eu","size":20}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":20}`)
	instances := admin.Do("GET", "/api/v1/instances?reveal=true", "", harness.Bearer(harness.AdminToken)).Want(200)
	harness.SameJSON(t, instances.JSON("items", "0", "parameters", "size", "value"), `20`)
}

// shutdownTimeout is what the arguments give, or else the binary's default.
func shutdownTimeout(t *testing.T, args []string) time.Duration {
	t.Helper()
	text := "60s"
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--shutdown-timeout="); ok {
			text = value
		}
	}
	timeout, err := time.ParseDuration(text)
	harness.Must(t, err)
	return timeout
}
