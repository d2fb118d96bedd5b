package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Names in the data directory.
const (
	lockFile = "postgres.lock"
	homeDir  = "postgres"
)

// Names in the home.
const (
	dataDir      = "data"
	passwordFile = "password"
	pidFile      = "data/postmaster.pid"
	socketLink   = "socket"
)

// home is the folder that belongs to Postgres, locked against other servers.
//
// Every Postgres process inherits an open descriptor of it, which does two
// jobs. It carries a lock, so that we know for certain whether any process of
// an earlier run is alive. And when we are root, Postgres reaches its files as
// /proc/self/fd/3, which needs no right to any folder above.
type home struct {
	path    string              // as we reach it
	itsPath string              // as Postgres reaches it
	user    *syscall.Credential // nil unless we are root
	lock    *os.File            // held by this process alone
	dir     *os.File            // inherited by Postgres
	log     *slog.Logger
}

func (h *home) ours(name string) string { return filepath.Join(h.path, name) }
func (h *home) its(name string) string  { return filepath.Join(h.itsPath, name) }

func openHome(ctx context.Context, dir string, m machine, log *slog.Logger) (*home, error) {
	if dir == "" {
		return nil, errors.New("the private Postgres needs a data directory; set --data-dir")
	}
	h := &home{log: log}
	err := h.open(ctx, dir, m)
	if err == nil {
		return h, nil
	}
	h.unlock()
	if errors.Is(err, ErrInUse) {
		return nil, fmt.Errorf("%s: %w; stop it, or choose another --data-dir", dir, err)
	}
	return nil, fmt.Errorf("cannot use the data directory %s: %w; mend that, or choose another --data-dir", dir, err)
}

func (h *home) open(ctx context.Context, dir string, m machine) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := closeToOthers(dir); err != nil {
		h.log.Warn("other users can list the data directory, though not read what we keep in it", "dir", dir, "cause", err)
	}
	if h.lock, err = os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	if err := tryLock(h.lock); err != nil {
		return err
	}
	if err := h.locate(filepath.Join(dir, homeDir), m); err != nil {
		return err
	}
	if h.dir, err = os.Open(h.path); err != nil {
		return err
	}
	if err := h.awaitEarlierRun(ctx); err != nil {
		return err
	}
	return h.removeLeftovers()
}

// closeToOthers sets mode 0700, unless the folder serves other purposes too:
// closing /tmp or /var/lib would break the machine.
func closeToOthers(dir string) error {
	info, err := os.Stat(dir)
	if err != nil || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	foreign := func(e fs.DirEntry) bool { return e.IsDir() && e.Name() != homeDir && e.Name() != "lost+found" }
	if info.Mode()&fs.ModeSticky != 0 || slices.ContainsFunc(entries, foreign) {
		return errors.New("it is shared with other things")
	}
	return os.Chmod(dir, 0o700)
}

func tryLock(f *os.File) error {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrInUse
	}
	return err
}

// locate makes the home if need be, and settles who runs Postgres and by which path.
func (h *home) locate(path string, m machine) (err error) {
	root := os.Geteuid() == 0
	_, noDescriptors := os.Stat(m.descriptors)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if root && noDescriptors != nil {
			err = linkOutside(path, m.stateDir)
		} else {
			err = os.Mkdir(path, 0o700)
		}
		if err != nil {
			return err
		}
	}
	if h.path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	h.itsPath = h.path
	if root {
		if noDescriptors == nil {
			h.itsPath = filepath.Join(m.descriptors, "3")
		}
		if h.user, err = handOver(h.path); err != nil {
			return err
		}
	}
	// Copies and volume mounts widen modes, and Postgres then refuses to start.
	if err := os.Chmod(h.ours(dataDir), 0o700); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Chmod(h.path, 0o700)
}

// linkOutside puts the home where an unprivileged user can reach it by name,
// for root on a system without /proc.
func linkOutside(link, parent string) error {
	target, err := os.MkdirTemp(parent, "osbproxy-")
	if err != nil {
		return err
	}
	return os.Symlink(target, link)
}

// awaitEarlierRun returns once no process of an earlier run is left. They are
// normally shutting down already; one that has lost its watchdog is told to.
func (h *home) awaitEarlierRun(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	remind := time.After(time.Second)
	for {
		if err := tryLock(h.dir); !errors.Is(err, ErrInUse) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("a Postgres process of an earlier run has not ended: %w", ctx.Err())
		case <-remind:
			if pid, err := strconv.Atoi(h.pidLines()[0]); err == nil && pid > 1 {
				// Sent with Postgres's rights, since Postgres wrote the number. If
				// it fails, the process has gone or the wait runs out.
				_ = h.command(ctx, "/bin/sh", "-c", interruptGroup, "sh", strconv.Itoa(pid)).Run()
			}
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// pidLines gives the lines of postmaster.pid: one empty line if there is none.
func (h *home) pidLines() []string {
	text, _ := os.ReadFile(h.ours(pidFile))
	return strings.Split(string(text), "\n")
}

// removeLeftovers clears Postgres's own lock files, which it would take for
// live when their process ID has been given to something else.
func (h *home) removeLeftovers() error {
	h.removeSocketDir()
	entries, err := os.ReadDir(h.path)
	if err != nil {
		return err
	}
	err = os.RemoveAll(h.ours(pidFile))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".s.PGSQL.") {
			err = errors.Join(err, os.Remove(h.ours(e.Name())))
		}
	}
	return err
}

// socketDir gives the socket's folder as we and as Postgres reach it. That is
// the home, unless its path is too long for a socket address or holds a comma,
// which clients read as a list of hosts.
func (h *home) socketDir() (ours, its string, err error) {
	const longest = 103 - len("/.s.PGSQL.65535")
	usable := func(path string) bool { return len(path) <= longest && !strings.Contains(path, ",") }
	if usable(h.path) {
		return h.path, h.itsPath, nil
	}
	// Not TMPDIR, which may be long, or closed to Postgres's user.
	dir, err := os.MkdirTemp("/tmp", "osbproxy-socket-")
	if err == nil {
		err = errors.Join(os.Symlink(dir, h.ours(socketLink)), h.give(dir))
	}
	if err != nil {
		return "", "", fmt.Errorf("make a folder for the private Postgres's socket: %w; a shorter --data-dir needs none", err)
	}
	return dir, dir, nil
}

// removeSocketDir is best effort: what it leaves is never used again.
func (h *home) removeSocketDir() {
	if dir, err := os.Readlink(h.ours(socketLink)); err == nil {
		if filepath.Dir(dir) == "/tmp" && strings.HasPrefix(dir, "/tmp/osbproxy-socket-") {
			_ = os.RemoveAll(dir)
		}
		_ = os.Remove(h.ours(socketLink))
	}
}

func (h *home) close() {
	h.removeSocketDir()
	h.unlock()
}

func (h *home) unlock() {
	if h.dir != nil {
		_ = h.dir.Close()
	}
	if h.lock != nil {
		// Closing alone would leave the lock with any child that is between fork and exec.
		_ = syscall.Flock(int(h.lock.Fd()), syscall.LOCK_UN)
		_ = h.lock.Close()
	}
}
