package forwarding_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"osbproxy/integration/harness"
)

func TestPrivatePostgresSurvivesAKillAndRefusesASecondProxy(t *testing.T) {
	t.Parallel()
	b, dir := harness.NewBroker(t, harness.BrokerOptions{}), filepath.Join(t.TempDir(), "data")
	opts := harness.ProxyOptions{Broker: b, DataDir: dir, Env: []string{"OSBPROXY_ENCRYPTION_KEY=", "OSBPROXY_ADMIN_TOKEN="}}
	p := harness.StartProxy(t, opts)
	p.Provision("db", `{"region":"eu","size":10}`).Want(201)
	token, err := os.ReadFile(filepath.Join(dir, "admin-token"))
	harness.Must(t, err)
	wantClosed(t, dir)

	second := harness.NewProxy(t, opts)
	second.Launch()
	harness.Equal(t, "the second proxy's exit code", second.Wait(), 1)
	harness.Holds(t, "its complaint", second.Logs(), "another osbproxy is using this data directory")
	// Commands find the running proxy by these.
	for _, name := range []string{"admin-url", "database-url"} {
		_, err := os.Stat(filepath.Join(dir, name))
		harness.Must(t, err)
	}

	p.Kill()
	p.Start()
	p.Update("db", `{"region":"eu","size":20}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":20}`)
	p.AdminGet("/instances", harness.Bearer(strings.TrimSpace(string(token))))
	harness.Equal(t, "running servers", servers(t, dir), 1)
	p.Stop()
	harness.Equal(t, "servers after the stop", servers(t, dir), 0)
	harness.Lacks(t, "the log", p.Logs(), strings.TrimSpace(string(token)))
}

func TestOrdinaryUserGetsAPrivatePostgresInTheDefaultDirectory(t *testing.T) {
	t.Parallel()
	// The folders of t.TempDir, and the binary's, may be closed to other users.
	home, err := os.MkdirTemp("", "osbproxy-home")
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(home)) })
	b, address := harness.NewBroker(t, harness.BrokerOptions{}), freeAddress(t)
	cmd := harness.Command(t, []string{"HOME=" + home, "TMPDIR=" + home}, "serve", "--listen", address, "--admin-listen", address,
		"--broker-url", b.URL, "--broker-username", harness.Username, "--broker-password", harness.Password)
	var log strings.Builder
	cmd.Dir, cmd.Stderr = home, &log
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.Path = filepath.Join(home, "osbproxy")
		harness.Must(t, exec.Command("install", "-m", "755", harness.Binary(), cmd.Path).Run())
		harness.Must(t, os.Chown(home, nobody, nobody))
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{}
		}
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	harness.Must(t, cmd.Start())
	defer func() {
		_ = cmd.Process.Signal(os.Interrupt) // Wait tells if it has exited already
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v:\n%s", err, &log)
		}
		harness.Holds(t, "the text log", log.String(), "msg=request request_id=")
		harness.Equal(t, "servers after the stop", servers(t, home), 0)
	}()

	platform := harness.NewPlatform(t, "http://"+address)
	harness.Eventually(t, "the proxy", func() bool { _, err := platform.Try.Catalog(); return err == nil })
	platform.Provision("db", "").Want(201)
	keys := find(t, home, "encryption-key")
	if len(keys) != 1 || filepath.Base(filepath.Dir(keys[0])) != "osbproxy" {
		t.Fatalf("the generated key is at %q", keys)
	}
	wantClosed(t, filepath.Dir(keys[0]))
}

func wantClosed(t *testing.T, dir string) {
	t.Helper()
	for _, name := range []string{".", "encryption-key", "admin-token"} {
		info, err := os.Stat(filepath.Join(dir, name))
		harness.Must(t, err)
		harness.Equal(t, "what others may do with "+name, info.Mode().Perm()&0o077, 0)
	}
}

// servers counts the files that Postgres keeps for as long as it runs.
func servers(t *testing.T, dir string) int { return len(find(t, dir, "postmaster.pid")) }

func find(t *testing.T, dir, name string) (found []string) {
	t.Helper()
	harness.Must(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			found = append(found, path)
		}
		return nil
	}))
	return found
}
