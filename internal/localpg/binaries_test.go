package localpg

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"
)

func script(t *testing.T, path, body string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
}

func emptyHome(t *testing.T) *home {
	h, err := openHome(t.Context(), t.TempDir(), offline(), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(h.close)
	return h
}

func TestBinariesAreChosenByPlaceAndVersion(t *testing.T) {
	root, err := filepath.EvalSymlinks(openDir(t))
	must(t, err)
	for dir, version := range map[string]string{"old": "13.9", "path": "15.4", "config": "16beta1", "usual/9": "9.6.1", "usual/14": "14.2", "usual/17": "17.1"} {
		script(t, filepath.Join(root, dir, "postgres"), "echo 'postgres (PostgreSQL) "+version+"'")
		script(t, filepath.Join(root, dir, "initdb"), "")
	}
	script(t, root+"/old/pg_config", "echo "+root+"/config")
	m, h := offline(), emptyHome(t)
	t.Setenv("TMPDIR", t.TempDir()) // the library leaves an empty log there
	m.usual, m.cacheDir = []string{root + "/usual/*"}, root+"/cache"
	for _, c := range []struct {
		path  string
		major int
		want  string
	}{
		{root + "/old:" + root + "/path", 0, "/path"},
		{root + "/old:" + root + "/path", 16, "/config"},
		{root + "/path", 14, "/usual/14"},
		{"", 0, "/usual/17"},
	} {
		m.path = c.path
		if dir, err := m.binaries(t.Context(), h, c.major); dir != root+c.want {
			t.Errorf("%+v: got %q, %v", c, dir, err)
		}
	}
	_, err = m.binaries(t.Context(), h, 18)
	if err == nil || !strings.Contains(err.Error(), "apt install postgresql-18") || !strings.Contains(err.Error(), "is version 17") {
		t.Errorf("with no fitting version: %v", err)
	}
}

// build is a repository's archive whose programs hand over to the installed ones.
func build(t *testing.T) []byte {
	installed, err := offline().binaries(t.Context(), emptyHome(t), 0)
	must(t, err)
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	member, err := archive.Create("postgres.txz")
	must(t, err)
	packer, err := xz.NewWriter(member)
	must(t, err)
	files := tar.NewWriter(packer)
	must(t, files.WriteHeader(&tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}))
	for _, name := range []string{"postgres", "initdb"} {
		body := fmt.Appendf(nil, "#!/bin/sh\nexec '%s/%s' \"$@\"\n", installed, name)
		must(t, files.WriteHeader(&tar.Header{Name: "bin/" + name, Mode: 0o755, Size: int64(len(body))}))
		_, err = files.Write(body)
		must(t, err)
	}
	must(t, errors.Join(files.Close(), packer.Close(), archive.Close()))
	return jar.Bytes()
}

func repository(t *testing.T, jar []byte, sum [sha256.Size]byte) *httptest.Server {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			_, _ = fmt.Fprintf(w, "%x", sum)
		} else {
			_, _ = w.Write(jar)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func TestPinnedBuildIsDownloadedOnceAndChecked(t *testing.T) {
	jar, m := build(t), offline()
	m.path, m.usual, m.cacheDir = "", nil, filepath.Join(openDir(t), "cache")
	t.Setenv("TMPDIR", t.TempDir()) // the library leaves an empty log there

	m.repository = repository(t, jar, sha256.Sum256(nil)).URL
	_, err := start(t.Context(), quick(t.TempDir()), m)
	if err == nil || !strings.Contains(err.Error(), "checksums do not match") || !strings.Contains(err.Error(), "apt install postgresql") {
		t.Fatalf("a corrupt download gave %v", err)
	}

	good := repository(t, jar, sha256.Sum256(jar))
	m.repository = good.URL
	s := mustStart(t, quick(t.TempDir()), m)
	want(t, s.URL(), "SELECT 1", "1")

	good.Close()
	if dir, err := m.binaries(t.Context(), emptyHome(t), 0); dir != s.BinDir() || !strings.HasPrefix(dir, m.cacheDir) {
		t.Errorf("from the cache: %q, %v", dir, err)
	}
}
