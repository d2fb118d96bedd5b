package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"osbproxy/internal/yamldoc"
)

const maxFileBytes = 8 << 20

// loader is the state of one load. Its methods note a fault and carry on, so
// that one run lists them all.
type loader struct {
	path   string
	faults []Fault
	// files is what each path gave when it was first read.
	files map[string]file
}

type file struct {
	data []byte
	err  error
}

func newLoader(path string) *loader {
	return &loader{path: path, files: map[string]file{}}
}

func (l *loader) load() (*Config, error) {
	c := &Config{File: l.path}
	if data, err := l.read(l.path); err != nil {
		l.fault(0, "it cannot be read: %v", err)
	} else if root, err := yamldoc.Parse(data); err != nil {
		l.faultIn(l.path, err)
	} else if root.IsNull() {
		l.fault(0, "it is empty; list at least one broker under brokers")
	} else {
		l.root(c, root)
	}
	if len(l.faults) > 0 {
		slices.SortStableFunc(l.faults, func(a, b Fault) int {
			return cmp.Or(strings.Compare(strings.TrimPrefix(a.File, l.path), strings.TrimPrefix(b.File, l.path)), a.Line-b.Line)
		})
		// A fault under an anchor is met once for each alias.
		seen := map[Fault]bool{}
		return nil, &Faults{slices.DeleteFunc(l.faults, func(f Fault) bool {
			again := seen[f]
			seen[f] = true
			return again
		})}
	}
	c.Hash = c.hash()
	return c, nil
}

func (l *loader) fault(line int, format string, args ...any) {
	l.faults = append(l.faults, Fault{l.path, line, fmt.Sprintf(format, args...)})
}

func (l *loader) faultIn(path string, err error) {
	fault := Fault{File: path, Message: err.Error()}
	if located, ok := errors.AsType[*yamldoc.Error](err); ok {
		fault.Line, fault.Message = located.Line, located.Message
	}
	l.faults = append(l.faults, fault)
}

// resolve follows no symlink, so that the path stays right after one is swapped.
func (l *loader) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(l.path), name)
}

func (l *loader) read(path string) ([]byte, error) {
	f, known := l.files[path]
	if !known {
		f = readFile(path)
		l.files[path] = f
	}
	return f.data, f.err
}

// document reads a schema or values file. The node is nil for one with only comments.
func (l *loader) document(key string, name word) (n *yamldoc.Node, ok bool) {
	path := l.resolve(name.text)
	data, err := l.read(path)
	if err != nil {
		l.fault(name.line, "%s: %s cannot be read: %v; paths are relative to this file", key, path, err)
		return nil, false
	}
	if len(bytes.TrimSpace(data)) == 0 {
		l.fault(name.line, "%s: %s is empty; finish writing it, or write {} in it", key, path)
		return nil, false
	}
	if n, err = yamldoc.Parse(data); err != nil {
		l.faultIn(path, err)
	}
	return n, err == nil
}

// readFile's errors leave the path out: it may be a secret pasted in the wrong place.
func readFile(path string) file {
	data, err := readRegular(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return file{data, err}
}

func readRegular(path string) ([]byte, error) {
	// Opening a pipe would block, and it could not be read a second time.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is a folder, pipe or device, not a file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		data, err = nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	return data, errors.Join(err, f.Close())
}
