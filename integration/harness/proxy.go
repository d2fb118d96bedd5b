package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"osbproxy/internal/testdb"
)

// What a proxy is started with.
const (
	EncryptionKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	AdminToken    = "admin-token-of-the-test-harness-0123456789"
	ViewerToken   = "viewer-token-of-the-test-harness-0123456789"
	// ConfigFile is the configuration's name in the proxy's Dir.
	ConfigFile = "osbproxy.yaml"
)

// ProxyOptions say how to run "osbproxy serve". Give Broker or Config.
type ProxyOptions struct {
	// Broker is the one upstream, given by --broker-url.
	Broker *Broker
	// Config is the text of the configuration file; see Broker.Config.
	Config string
	// Files are written beside the configuration, by relative path.
	Files map[string]string
	// DatabaseURL defaults to a fresh database.
	DatabaseURL string
	// DataDir, if set, runs the proxy on its private Postgres instead.
	DataDir string
	// Args follow the harness's flags. Env ("NAME=value") follows its variables,
	// which carry the database URL, the key and the tokens, and so overrides them.
	Args, Env []string
}

// Proxy is an "osbproxy serve" process, and the platform of its broker at "/".
// The test fails if its logs show a data race or a panic.
type Proxy struct {
	*Platform
	// Options are read at each start, so a test may change them before a Restart.
	Options ProxyOptions
	// Dir is the working folder and HOME, and holds the configuration.
	Dir string

	logs logs
	run  atomic.Pointer[run]
}

// run is one life of the process.
type run struct {
	cmd      *exec.Cmd
	logStart int
	exited   chan struct{}
	urls     atomic.Pointer[listening]
}

type listening struct{ Msg, OSB, Admin string }

// StartProxy starts a proxy and waits until it is ready.
func StartProxy(t testing.TB, opts ProxyOptions) *Proxy {
	t.Helper()
	p := NewProxy(t, opts)
	p.Start()
	return p
}

// NewProxy prepares a proxy without starting it: Launch several to have them
// start at once, or Launch and Wait to see a start refused.
func NewProxy(t testing.TB, opts ProxyOptions) *Proxy {
	t.Helper()
	if opts.DatabaseURL == "" && opts.DataDir == "" {
		opts.DatabaseURL = testdb.New(t)
	}
	p := newProxy(t, opts, t.TempDir())
	for name, content := range opts.Files {
		p.WriteFile(name, content)
	}
	if opts.Config != "" {
		p.WriteFile(ConfigFile, opts.Config)
	}
	return p
}

func newProxy(t testing.TB, opts ProxyOptions, dir string) *Proxy {
	p := &Proxy{Options: opts, Dir: dir}
	t.Cleanup(p.cleanup)
	p.Platform = newPlatform(t, func() string { return p.urls().OSB })
	return p
}

// Replica starts another proxy on the same database and the same files.
func (p *Proxy) Replica() *Proxy {
	p.t.Helper()
	replica := newProxy(p.t, p.Options, p.Dir)
	replica.Start()
	return replica
}

// Env is the proxy's variables, for a command such as Run(t, p.Env(), "restored").
func (p *Proxy) Env() []string {
	env := []string{"OSBPROXY_ENCRYPTION_KEY=" + EncryptionKey, "OSBPROXY_ADMIN_TOKEN=" + AdminToken, "OSBPROXY_VIEWER_TOKEN=" + ViewerToken}
	if p.Options.DataDir != "" {
		env = append(env, "OSBPROXY_DATA_DIR="+p.Options.DataDir)
	} else {
		env = append(env, "OSBPROXY_DATABASE_URL="+p.Options.DatabaseURL)
	}
	return append(env, p.Options.Env...)
}

// Start is Launch, then WaitReady. The ports are new each time.
func (p *Proxy) Start() {
	p.t.Helper()
	p.Launch()
	p.WaitReady()
}

// Launch starts the process without waiting for it.
func (p *Proxy) Launch() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatal("the proxy is running already")
	}
	args := []string{"serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--log-format", "json"}
	if p.Options.Config != "" {
		args = append(args, "--config", filepath.Join(p.Dir, ConfigFile))
	} else if b := p.Options.Broker; b != nil {
		args = append(args, "--broker-url", b.URL, "--broker-username", b.opts.Username, "--broker-password", b.opts.Password)
	}
	r := &run{cmd: command(p.Dir, p.Env(), slices.Concat(args, p.Options.Args)), logStart: len(p.Logs()), exited: make(chan struct{})}
	r.cmd.Stdout, r.cmd.Stderr = &p.logs, &p.logs
	if err := r.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.run.Store(r)
	go func() {
		_ = r.cmd.Wait() // the exit code tells
		p.logs.Lock()
		defer p.logs.Unlock()
		close(r.exited)
		p.logs.notify()
	}()
}

// WaitReady waits for the log line that gives the ports.
func (p *Proxy) WaitReady() {
	p.t.Helper()
	r := p.run.Load()
	var urls listening
	line := p.waitLog(r.logStart, []string{`"msg":"listening"`})
	if err := json.Unmarshal([]byte(line), &urls); err != nil || urls.OSB == "" {
		p.t.Fatalf("no addresses in the log line %s", line)
	}
	r.urls.Store(&urls)
}

// urls are empty until the current run is ready, so that calls fail unsent.
func (p *Proxy) urls() listening {
	if r := p.run.Load(); r != nil && p.Running() {
		return *cmp.Or(r.urls.Load(), &listening{})
	}
	return listening{}
}

// Running reports whether the process is alive.
func (p *Proxy) Running() bool {
	r := p.run.Load()
	if r == nil {
		return false
	}
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// PID is the process ID of the current or last run.
func (p *Proxy) PID() int { return p.run.Load().cmd.Process.Pid }

// Signal sends a signal and does not wait.
func (p *Proxy) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.run.Load().cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("signal the proxy: %v", err)
	}
}

// Wait waits for the process to end, and gives its exit code: -1 after a kill.
func (p *Proxy) Wait() int {
	p.t.Helper()
	r := p.run.Load()
	await(p.t, "the proxy to exit", r.exited)
	return r.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and expects a clean exit.
func (p *Proxy) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Errorf("the proxy exited with %d after SIGTERM", code)
	}
}

// Kill is kill -9.
func (p *Proxy) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Restart stops the proxy if it is running, and starts it again. Platforms made
// from it follow it to its new ports.
func (p *Proxy) Restart() {
	p.t.Helper()
	if p.Running() {
		p.Stop()
	}
	p.Start()
}

// WriteFile replaces a file under Dir in one step, and gives its path.
func (p *Proxy) WriteFile(name, content string) string {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	if err := errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path+".new", []byte(content), 0o600),
		os.Rename(path+".new", path),
	); err != nil {
		p.t.Fatal(err)
	}
	return path
}

// Reload rewrites the configuration and has this replica reload it through the
// admin API, whose answer it gives.
func (p *Proxy) Reload(config string) Answer {
	p.t.Helper()
	p.WriteFile(ConfigFile, config)
	return p.Admin(http.MethodPost, "/config/reload", "")
}

func (p *Proxy) cleanup() {
	if r := p.run.Load(); r != nil {
		// A test may end with a call still held, which a drain would wait for.
		_ = r.cmd.Process.Signal(syscall.SIGTERM)
		impatient := time.AfterFunc(2*time.Second, func() { _ = r.cmd.Process.Kill() })
		<-r.exited
		impatient.Stop()
	}
	logs := p.Logs()
	checkNoCrash(p.t, logs)
	if p.t.Failed() {
		p.t.Logf("the proxy's log ends:\n%s", logs[max(0, len(logs)-8000):])
	}
}
