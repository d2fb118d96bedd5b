package localpg

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const oldestMajor = 14

var firstNumber = regexp.MustCompile(`\d+`)

// machine is where things are on this system.
type machine struct {
	path        string   // the value of PATH
	usual       []string // patterns of the folders that packages install into
	cacheDir    string   // for downloaded builds
	repository  string   // to download from; empty for the library's own
	descriptors string   // the folder that shows a process its open files
	stateDir    string   // for root's clusters, where descriptors does not exist
}

func thisMachine() machine {
	m := machine{
		path: os.Getenv("PATH"),
		usual: []string{
			"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/lib/postgresql*/bin",
			"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
			"/Applications/Postgres.app/Contents/Versions/*/bin", "/usr/local/pgsql/bin", "/usr/bin",
		},
		descriptors: "/proc/self/fd",
		stateDir:    "/var/lib",
	}
	// Postgres resolves the real path of its programs, so root cannot keep them
	// in its home.
	switch cache, err := os.UserCacheDir(); {
	case os.Geteuid() == 0 && runtime.GOOS == "darwin":
		m.cacheDir = "/Library/Caches/osbproxy"
	case os.Geteuid() == 0:
		m.cacheDir = "/var/cache/osbproxy"
	case err == nil:
		m.cacheDir = filepath.Join(cache, "osbproxy")
	}
	return m
}

// binaries gives a folder with postgres and initdb of the given major version,
// or of any that we support if that is 0.
func (m machine) binaries(ctx context.Context, h *home, major int) (string, error) {
	var unfit []string
	for candidate := range m.candidates(ctx) {
		program, err := filepath.EvalSymlinks(filepath.Join(candidate, "postgres"))
		if err != nil {
			continue
		}
		dir := filepath.Dir(program)
		if err = h.check(ctx, dir, major); err == nil {
			return dir, nil
		}
		if !slices.Contains(unfit, err.Error()) {
			unfit = append(unfit, err.Error())
		}
	}
	if err := ctx.Err(); err != nil {
		return "", fmt.Errorf("look for Postgres: %w", err)
	}
	dir, err := m.download(ctx, h, major)
	if err == nil {
		if err = h.check(ctx, dir, major); err == nil {
			return dir, nil
		}
	}
	need, debian, brew := fmt.Sprintf("Postgres %d or later", oldestMajor), "", pinnedMajor
	if major != 0 {
		need, debian, brew = fmt.Sprintf("Postgres %d, which made this data directory,", major), fmt.Sprintf("-%d", major), major
	}
	return "", fmt.Errorf("%s was not found (%sdownload: %w); install it (apt install postgresql%s, dnf install postgresql-server, brew install postgresql@%d) or set --database-url",
		need, strings.Join(append(unfit, ""), "; "), err, debian, brew)
}

// candidates yields PATH, then what pg_config says, then the usual folders,
// newest version first.
func (m machine) candidates(ctx context.Context) iter.Seq[string] {
	path := slices.DeleteFunc(filepath.SplitList(m.path), func(dir string) bool { return !filepath.IsAbs(dir) })
	return func(yield func(string) bool) {
		for _, dir := range path {
			if !yield(dir) {
				return
			}
		}
		for _, dir := range path {
			out, err := exec.CommandContext(ctx, filepath.Join(dir, "pg_config"), "--bindir").Output()
			if err == nil && !yield(strings.TrimSpace(string(out))) {
				return
			}
		}
		for _, pattern := range m.usual {
			dirs, _ := filepath.Glob(pattern) // fails only on a malformed pattern
			fixed, _, _ := strings.Cut(pattern, "*")
			slices.SortFunc(dirs, func(a, b string) int { return cmp.Compare(number(b[len(fixed):]), number(a[len(fixed):])) })
			for _, dir := range dirs {
				if !yield(dir) {
					return
				}
			}
		}
	}
}

// check runs the program as Postgres's user, who may not be able to reach it.
func (h *home) check(ctx context.Context, dir string, major int) error {
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		return fmt.Errorf("%s has no initdb", dir)
	}
	out, err := h.command(ctx, filepath.Join(dir, "postgres"), "--version").Output()
	if err != nil && h.user != nil {
		return fmt.Errorf("user %d cannot run the one in %s: %w", h.user.Uid, dir, err)
	}
	if err != nil {
		return fmt.Errorf("the one in %s does not run: %w", dir, err)
	}
	if found := number(string(out)); found < oldestMajor || major != 0 && found != major {
		return fmt.Errorf("%s is version %d", dir, found)
	}
	return nil
}

// number is the first whole number in text, or 0.
func number(text string) int {
	n, _ := strconv.Atoi(firstNumber.FindString(text))
	return n
}
