package localpg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const ownerVariable = "LOCALPG_TEST_OWNER_OF"

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerVariable); dir != "" {
		if err := own(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if err := putPostgresOnPath(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// putPostgresOnPath finds or downloads Postgres once, so that the tests, which
// stay offline and change user, all find it installed.
func putPostgresOnPath() error {
	dir, err := os.MkdirTemp("", "localpg-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	s, err := Start(context.Background(), quick(dir))
	if err != nil {
		return err
	}
	return errors.Join(os.Setenv("PATH", s.BinDir()+string(os.PathListSeparator)+os.Getenv("PATH")), s.Stop())
}

// own plays the proxy: it prints the URL, reports Ctrl-C, and stops when its input ends.
func own(dir string) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	s, err := start(context.Background(), Options{Dir: dir}, offline())
	if err != nil {
		return err
	}
	fmt.Println(s.URL())
	go func() { fmt.Println(<-interrupts) }()
	_, _ = io.Copy(io.Discard, os.Stdin)
	return s.Stop()
}

type owner struct {
	*exec.Cmd
	t      *testing.T
	output *bufio.Reader
}

// startOwner runs own in a process group of its own, as a shell would.
func startOwner(t *testing.T, program, dir string, user *syscall.Credential) owner {
	cmd := exec.Command(program)
	cmd.Env, cmd.Dir, cmd.Stderr = append(os.Environ(), ownerVariable+"="+dir), "/", os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: user}
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			must(t, input.Close())
			must(t, cmd.Wait())
		}
	})
	return owner{cmd, t, bufio.NewReader(output)}
}

func (o owner) line() string {
	o.t.Helper()
	line, err := o.output.ReadString('\n')
	must(o.t, err)
	return strings.TrimSpace(line)
}

func (o owner) kill() {
	must(o.t, o.Process.Kill())
	_ = o.Wait() // reports the kill
}

func self(t *testing.T) string {
	program, err := os.Executable()
	must(t, err)
	return program
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func TestPostgresOutlivesCtrlCButNotItsOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := startOwner(t, self(t), dir, nil)
	url := o.line()
	must(t, syscall.Kill(-o.Process.Pid, syscall.SIGINT))
	o.line()
	want(t, url, writeRow, "")

	o.kill()
	eventually(t, "Postgres to shut down", func() bool { return !exists(dir, homeDir, pidFile) })

	// This time the next start meets a Postgres that is still shutting down.
	o = startOwner(t, self(t), dir, nil)
	want(t, o.line(), "UPDATE kept SET n = 43", "")
	o.kill()
	want(t, mustStart(t, Options{Dir: dir}, offline()).URL(), readRow, "43")
}

func TestStartRecoversFromKillDuringInitdb(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := startOwner(t, self(t), dir, nil)
	eventually(t, "initdb to be under way", func() bool { return exists(dir, homeDir, unfinishedDir, "global", "pg_control") })
	o.kill()
	want(t, mustStart(t, quick(dir), offline()).URL(), "SELECT 1", "1")
}

func TestWhatAKilledInitdbLeftIsDiscarded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	unfinished := filepath.Join(dir, homeDir, unfinishedDir)
	must(t, os.MkdirAll(unfinished, 0o700))
	must(t, os.WriteFile(filepath.Join(unfinished, "PG_VERSION"), []byte("15\n"), 0o600))
	want(t, mustStart(t, quick(dir), offline()).URL(), "SELECT 1", "1")
}

func TestPostgresThatLostItsOwnerAndWatchdogIsShutDown(t *testing.T) {
	t.Parallel()
	opts := quick(t.TempDir())
	lost := mustStart(t, opts, offline())
	want(t, lost.URL(), writeRow, "")
	lost.home.unlock()
	want(t, mustStart(t, opts, offline()).URL(), readRow, "42")
	<-lost.Done()
}

func TestWorksAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	dir, program := openDir(t), self(t)
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: 65534, Gid: 65534}
		code, err := os.ReadFile(program)
		must(t, err)
		program = filepath.Join(dir, "owner")
		// A child forked while the copy is open for writing would make it unrunnable.
		syscall.ForkLock.Lock()
		err = os.WriteFile(program, code, 0o755)
		syscall.ForkLock.Unlock()
		must(t, err)
		must(t, os.Chown(dir, 65534, 65534))
	}
	want(t, startOwner(t, program, filepath.Join(dir, "my data"), user).line(), "SELECT 1", "1")
}
