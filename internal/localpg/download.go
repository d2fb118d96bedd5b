package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres"
)

// pinnedMajor is the version downloaded for a new data directory.
const pinnedMajor = 18

// download gives the programs of a pinned build, fetching it unless it is cached.
func (m machine) download(ctx context.Context, h *home, major int) (string, error) {
	version, ok := map[int]embedded.PostgresVersion{
		14: embedded.V14, 15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18,
	}[cmp.Or(major, pinnedMajor)]
	if !ok {
		return "", fmt.Errorf("there is no pinned build of version %d", major)
	}
	cache := cmp.Or(m.cacheDir, h.path)
	build := filepath.Join(cache, "postgres-"+string(version))
	bin := filepath.Join(build, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	if _, err := os.Stat(cache); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(cache, 0o755), os.Chmod(cache, 0o755)); err != nil {
			return "", err
		}
	}
	work, err := os.MkdirTemp(cache, "download-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()

	h.log.Info("downloading Postgres, since none is installed", "version", version, "to", build)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	fetched := make(chan error, 1)
	go func() { fetched <- m.fetch(version, work) }()
	select {
	case err = <-fetched:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return "", err
	}
	// The build appears whole or not at all. Another process may get there first.
	if err := os.Rename(filepath.Join(work, "build"), build); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return bin, nil
}

// fetch unpacks a build into work/build, readable by all whatever the umask.
//
// The library offers its download only as the first step of starting a server.
// A data path that ends in a dot, which os.RemoveAll refuses, stops it after
// that step; the runtime folder, which it makes in between, shows success.
func (m machine) fetch(version embedded.PostgresVersion, work string) error {
	build, runtime := filepath.Join(work, "build"), filepath.Join(work, "runtime")
	config := embedded.DefaultConfig().Version(version).Port(0).Logger(io.Discard).
		CachePath(work).BinariesPath(build).RuntimePath(runtime).DataPath(runtime + "/.")
	if m.repository != "" {
		config = config.BinaryRepositoryURL(m.repository)
	}
	stopped := embedded.NewDatabase(config).Start()
	if _, err := os.Stat(runtime); err != nil {
		return cmp.Or(stopped, err)
	}
	return filepath.WalkDir(build, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
