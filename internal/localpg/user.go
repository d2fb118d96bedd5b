package localpg

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// handOver gives root the user to run Postgres as: the owner of the home. A
// home that root owns, being new or copied, is first given away.
func handOver(path string) (*syscall.Credential, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
	}
	var paths []string
	if err := filepath.WalkDir(path, func(p string, _ fs.DirEntry, err error) error {
		paths = append(paths, p)
		return err
	}); err != nil {
		return nil, err
	}
	to := unprivileged()
	// The home goes last, so that an interrupted handover is done again.
	for _, p := range slices.Backward(paths) {
		if err := os.Lchown(p, int(to.Uid), int(to.Gid)); err != nil {
			return nil, fmt.Errorf("give the files to an unprivileged user, since Postgres does not run as root: %w", err)
		}
	}
	return to, nil
}

// unprivileged prefers "postgres" to "nobody", under which other services run too.
func unprivileged() *syscall.Credential {
	for _, name := range []string{"postgres", "nobody"} {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(u.Uid)
		gid, gidErr := strconv.Atoi(u.Gid)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		}
	}
	return &syscall.Credential{Uid: 65534, Gid: 65534}
}

// give makes Postgres's user the owner of a file that we made.
func (h *home) give(path string) error {
	if h.user == nil {
		return nil
	}
	return os.Lchown(path, int(h.user.Uid), int(h.user.Gid))
}
