//go:build extra

// Package bench measures the built proxy on loopback and a real Postgres with
// fsync on. It prints figures, and fails only if the work was not really done.
package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) {
	if upstream := os.Getenv(floorUpstream); upstream != "" {
		fmt.Fprintln(os.Stderr, serveFloor(upstream, os.Getenv(floorDatabase)))
		os.Exit(1)
	}
	os.Exit(harness.Main(m))
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// process is a running proxy or floor.
type process struct {
	cmd        *exec.Cmd
	url, admin string
	// startup is the time from exec to listening.
	startup time.Duration
}

var listening = regexp.MustCompile(`msg=listening osb=(\S+) admin=(\S+)`)

// start runs a command with its log going to a file, as a service's would, and waits until it listens.
func start(b *testing.B, cmd *exec.Cmd) *process {
	b.Helper()
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	harness.Must(b, err)
	defer func() { harness.Must(b, log.Close()) }()
	cmd.Stderr = log
	p, began := &process{cmd: cmd}, time.Now()
	harness.Must(b, cmd.Start())
	b.Cleanup(p.stop)
	for {
		text, err := os.ReadFile(log.Name())
		harness.Must(b, err)
		if found := listening.FindSubmatch(text); found != nil {
			p.url, p.admin, p.startup = string(found[1]), string(found[2]), time.Since(began)
			return p
		}
		if time.Since(began) > harness.Patience {
			b.Fatalf("it did not start:\n%s", text)
		}
		time.Sleep(time.Millisecond)
	}
}

func (p *process) stop() {
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		_ = p.cmd.Wait() // the floor dies of the signal
	}
}

// startProxy serves each stub as a broker at /NAME, with every setting at its default.
func startProxy(b *testing.B, databaseURL string, stubs map[string]*stub) *process {
	b.Helper()
	config := "brokers:\n"
	for name, s := range stubs {
		config += fmt.Sprintf("  - {name: %s, upstreams: [{name: stub, url: %q, username: %s, password: %s}]}\n", name, s.url, harness.Username, harness.Password)
	}
	file := filepath.Join(b.TempDir(), "osbproxy.yaml")
	harness.Must(b, os.WriteFile(file, []byte(config), 0o600))
	return start(b, harness.Command(b, nil, "serve", "--config", file, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0",
		"--database-url", databaseURL, "--encryption-key", harness.EncryptionKey, "--admin-token", harness.AdminToken))
}

// memory returns a line of the process's status in MiB, such as VmRSS or its peak, VmHWM.
func (p *process) memory(b *testing.B, field string) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	harness.Must(b, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kB, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	harness.Must(b, err)
	return kB / 1024
}

// metric returns the first sample of a metric.
func (p *process) metric(b *testing.B, name string) float64 {
	b.Helper()
	body := get(b, p.admin+"/metrics")
	for lines := bufio.NewScanner(strings.NewReader(body)); lines.Scan(); {
		if rest, ok := strings.CutPrefix(lines.Text(), name+" "); ok {
			value, err := strconv.ParseFloat(rest, 64)
			harness.Must(b, err)
			return value
		}
	}
	b.Fatalf("there is no metric %s", name)
	return 0
}

func get(b *testing.B, url string) string {
	b.Helper()
	req, err := http.NewRequest(http.MethodGet, url, nil)
	harness.Must(b, err)
	req.Header.Set("Authorization", "Bearer "+harness.AdminToken)
	resp, err := http.DefaultClient.Do(req)
	harness.Must(b, err)
	body, err := io.ReadAll(resp.Body)
	harness.Must(b, errors.Join(err, resp.Body.Close()))
	if resp.StatusCode != http.StatusOK {
		b.Fatalf("GET %s: %d %s", url, resp.StatusCode, body)
	}
	return string(body)
}
