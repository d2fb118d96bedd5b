//go:build extra

// Package dist installs osbproxy in each documented way, and runs its demo.
package dist

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"osbproxy/integration/harness"
)

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
	return string(out)
}

// openDir is an empty folder that other users can enter, unlike t.TempDir.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "osbproxy-dist-")
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(dir)) })
	harness.Must(t, os.Chmod(dir, 0o755))
	return dir
}

func TestBinaryFromTheArchivePlaysTheDemo(t *testing.T) {
	const version = "v0.0.0-test"
	dist, unpacked := t.TempDir(), openDir(t)
	run(t, harness.Root(), "make", "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "DIST="+dist)

	name := fmt.Sprintf("osbproxy_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(dist, name))
	harness.Must(t, err)
	sums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	harness.Must(t, err)
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), name); string(sums) != want {
		t.Errorf("checksums.txt is %q, want %q", sums, want)
	}
	if files := run(t, dist, "tar", "-tzf", name); files != "osbproxy\nLICENSE\nREADME.md\n" {
		t.Errorf("the archive holds:\n%s", files)
	}
	run(t, unpacked, "tar", "-xzf", filepath.Join(dist, name))

	binary := filepath.Join(unpacked, "osbproxy")
	if said := run(t, unpacked, binary, "version"); !strings.HasPrefix(said, "osbproxy "+version+" ") {
		t.Errorf("the version is %q", said)
	}
	// On macOS every program links the system's own libraries.
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		harness.Must(t, err)
		if file.Section(".interp") != nil || file.Section(".dynamic") != nil {
			t.Error("the binary is linked dynamically")
		}
		harness.Must(t, file.Close())
	}
	playsTheDemo(t, binary)
}

func TestBinaryFromCloneAndGoInstallPlaysTheDemo(t *testing.T) {
	clone, bin := t.TempDir(), openDir(t)
	run(t, clone, "git", "clone", "--quiet", harness.Root(), ".")
	t.Setenv("GOBIN", bin)
	run(t, clone, "go", "install", "./cmd/osbproxy")
	playsTheDemo(t, filepath.Join(bin, "osbproxy"))
}

func playsTheDemo(t *testing.T, binary string) {
	users := map[string]*syscall.Credential{"the current user": nil}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		harness.Must(t, err)
		uid, err := strconv.Atoi(nobody.Uid)
		harness.Must(t, err)
		gid, err := strconv.Atoi(nobody.Gid)
		harness.Must(t, err)
		users["nobody"] = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	for name, credential := range users {
		t.Run("as "+name, func(t *testing.T) {
			home, folder := openDir(t), openDir(t)
			if credential != nil {
				harness.Must(t, os.Chown(home, int(credential.Uid), int(credential.Gid)))
			}
			harness.Must(t, os.Chmod(home, 0o700))
			// It may have to download Postgres.
			ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, binary, "demo", "--once")
			cmd.Dir, cmd.Env = folder, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(out), "alias") {
				t.Fatalf("the demo ended with %v:\n%s", err, out)
			}
			if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
				t.Errorf("the demo left %v in the folder (%v)", left, err)
			}
		})
	}
}
