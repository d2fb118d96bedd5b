package cli

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left in %s: %v, %v", dir, left, err)
	}
}

func TestDemoOncePlaysTheStoryAndLeavesNothing(t *testing.T) {
	t.Parallel()
	tmp := t.TempDir()
	// Any use of these would stop it.
	env := []string{"TMPDIR=" + tmp, "OSBPROXY_DATABASE_URL=not-a-url", "OSBPROXY_CONFIG=missing.yaml", "VCAP_SERVICES=broken"}
	run(t, env, 0, "demo", "--once").says(
		"400 invalid parameters: Additional property region",
		`the broker got {"storage_gb":20} the answer accepted`,
		"the broker got no call the answer 400 region cannot be changed",
		"the broker holds 1 credential",
	)
	wantEmpty(t, tmp)
}

func TestDemoCommandsWorkAsPrinted(t *testing.T) {
	t.Parallel()
	tmp, data := t.TempDir(), t.TempDir()
	env := []string{"TMPDIR=" + tmp, "XDG_DATA_HOME=" + data, "GORACE=atexit_sleep_ms=0"}
	demo := harness.Command(t, env, "demo", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
	demo.Stderr = t.Output()
	stdout, err := demo.StdoutPipe()
	if err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(2*harness.Patience, func() { _ = demo.Process.Kill() })
	t.Cleanup(func() { _, _, _ = hung.Stop(), demo.Process.Kill(), demo.Wait() })

	var script []string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if script != nil || strings.HasPrefix(line, "export ") {
			script = append(script, line)
		}
		if strings.HasPrefix(line, "curl ") {
			break
		}
	}
	if len(script) == 0 {
		t.Fatal("the demo printed no commands")
	}
	want := []string{
		"default / default yes 2", "region unchanged not sent", "update: refused", "billing-db - default default small ready",
		`region withheld "us"`, "storage_gb changed would be sent", "live 3", "is retired, and still serves 3 bindings", `"keyID"`,
	}
	if _, err := exec.LookPath("curl"); err != nil {
		script, want = script[:len(script)-1], want[:len(want)-1]
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", strings.Join(script, "\n"))
	shell.Dir, shell.Env = demo.Dir, append(demo.Env, "XDG_DATA_HOME="+t.TempDir())
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	contains(t, string(out), want...)

	// With no flags the demo is found, but its token goes to no address that the user gives.
	run(t, env, 0, "credentials").says("retired 3")
	other := harness.NewBroker(t, harness.BrokerOptions{})
	run(t, env, 2, "status", "--admin-url", other.URL).says("--admin-token")
	if calls := other.Calls(); len(calls) > 0 {
		t.Errorf("another server was called: %v", calls)
	}
	pointer := filepath.Join(data, "osbproxy", "demo")
	if info, err := os.Stat(pointer); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the demo's address is not private: %v, %v", info, err)
	}

	if err := demo.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	if err := demo.Wait(); err != nil {
		t.Errorf("when its terminal closed: %v", err)
	}
	wantEmpty(t, tmp)
	wantEmpty(t, filepath.Dir(pointer))
}

func TestLocalProxyIsFoundOnlyWhileItLives(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	p := harness.StartProxy(t, harness.ProxyOptions{
		Broker: harness.NewBroker(t, harness.BrokerOptions{}), DataDir: dir, Env: []string{"OSBPROXY_ADMIN_TOKEN="},
	})
	p.Provision("db", "").Want(201)
	run(t, nil, 0, "instances", "--data-dir", dir).says("db - default")
	p.Stop()

	// These are what a killed proxy and a killed demo leave, with another server now on their port.
	squatter := harness.NewBroker(t, harness.BrokerOptions{})
	for name, content := range map[string]string{"admin-url": squatter.URL, "demo": `{"url":"` + squatter.URL + `","token":"t"}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run(t, nil, 5, "instances", "--data-dir", dir).says("no proxy or demo is running")
	if calls := squatter.Calls(); len(calls) > 0 {
		t.Errorf("the token went to whoever had the port: %v", calls)
	}
}
