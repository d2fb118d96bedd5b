package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// interruptGroup is a shell command that asks the process group $1 for a fast shutdown.
const interruptGroup = `kill -s INT -- "-$1"`

// process is postgres or initdb.
type process struct {
	pid    int
	exited chan struct{}
	err    error // readable once exited is closed, as is output
	output output
}

// command prepares a program to run as Postgres's user. It sees none of our
// secrets and no PG* variable, and has a session of its own so that Ctrl-C in
// the terminal reaches only the proxy, which still has requests to finish.
func (h *home) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: h.user}
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// spawn starts a program that ends when this process does, even by kill -9: a
// watchdog waits for the end of a pipe that only we hold.
func (h *home) spawn(program string, args ...string) (*process, error) {
	p := &process{exited: make(chan struct{}), output: output{log: h.log}}
	cmd := h.command(context.Background(), program, args...)
	cmd.ExtraFiles = []*os.File{h.dir}
	cmd.Stderr = &p.output
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("run %s: %w", filepath.Base(program), err)
	}
	p.pid = cmd.Process.Pid

	watchdog := h.command(context.Background(), "/bin/sh", "-c", "read -r _; "+interruptGroup, "osbproxy-watchdog", strconv.Itoa(p.pid))
	_, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("run the watchdog of the private Postgres: %w", err)
	}
	go func() {
		p.err = cmd.Wait()
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
		close(p.exited)
	}()
	return p, nil
}

// stop asks for a fast shutdown, then an immediate one, then kills.
func (p *process) stop() error {
	var err error
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL} {
		select {
		case <-p.exited:
			return err
		default:
		}
		// An error means that the process has just gone.
		_ = syscall.Kill(-p.pid, signal)
		select {
		case <-p.exited:
			return err
		case <-time.After(20 * time.Second):
			err = errors.New("the private Postgres did not shut down in time; it will recover at the next start")
		}
	}
	return err
}

// failure says in one line why the process ended.
func (p *process) failure() string {
	status := "exit status 0"
	if p.err != nil {
		status = p.err.Error()
	}
	return strings.Join(append(p.output.last, status), "; ")
}

// output passes lines on to the log, and keeps the last few.
type output struct {
	log     *slog.Logger
	partial []byte
	last    []string
}

func (o *output) Write(data []byte) (int, error) {
	const keep = 4
	o.partial = append(o.partial, data...)
	for {
		line, rest, whole := bytes.Cut(o.partial, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		o.partial = rest
		if text := strings.Join(strings.Fields(string(line)), " "); text != "" {
			o.log.Debug("postgres", "line", text)
			o.last = append(o.last[max(0, len(o.last)-keep+1):], text)
		}
	}
}
