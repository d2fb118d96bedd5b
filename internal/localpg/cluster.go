package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// unfinishedDir is where initdb works. It becomes dataDir only when complete,
// so it is always safe to delete, and dataDir never is.
const unfinishedDir = "data.unfinished"

// major is the version of Postgres that made the cluster, or 0 if there is none.
func (h *home) major() (int, error) {
	if _, err := os.Stat(h.ours(dataDir)); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	text, err := os.ReadFile(h.ours(dataDir + "/PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major <= 0 {
		return 0, fmt.Errorf("%s has no readable PG_VERSION; restore it from a backup, or move it away to start empty", h.ours(dataDir))
	}
	return major, nil
}

func (h *home) initCluster(ctx context.Context, binDir string, durable bool) error {
	if err := h.runInitdb(ctx, binDir, durable); err != nil {
		return fmt.Errorf("create the private Postgres in %s: %w", h.path, err)
	}
	return nil
}

func (h *home) runInitdb(ctx context.Context, binDir string, durable bool) error {
	if err := errors.Join(os.RemoveAll(h.ours(unfinishedDir)), h.writePassword()); err != nil {
		return err
	}
	args := []string{
		"--pgdata", h.its(unfinishedDir), "--username", role, "--pwfile", h.its(passwordFile),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C",
	}
	if !durable {
		args = append(args, "--no-sync")
	}
	initdb, err := h.spawn(binDir+"/initdb", args...)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return errors.Join(ctx.Err(), initdb.stop())
	case <-initdb.exited:
	}
	if initdb.err != nil {
		return errors.New(initdb.failure())
	}
	if err := os.Rename(h.ours(unfinishedDir), h.ours(dataDir)); err != nil {
		return err
	}
	return h.dir.Sync()
}

func (h *home) writePassword() error {
	path := h.ours(passwordFile)
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(rand.Text() + "\n")
	return errors.Join(err, h.give(path), f.Sync(), f.Close())
}
