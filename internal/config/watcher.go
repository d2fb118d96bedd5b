package config

import (
	"fmt"
	"maps"
	"sync"
)

// Watcher notices a change to a configuration file or to any file that it
// names. It compares content, so a swapped symlink counts and a touch does not.
// It is safe for concurrent use.
type Watcher struct {
	path string

	mu sync.Mutex
	// loaded is a digest, by path, of the very bytes that the last Load used, so
	// a change made during that Load is noticed after it.
	loaded map[string]string
	// polled is what the last call of Changed saw.
	polled map[string]string
}

// NewWatcher returns a Watcher that has read nothing yet.
func NewWatcher(path string) *Watcher {
	return &Watcher{path: path}
}

// Load reads the file and those that it names. Its error is a *Faults. It
// remembers what it read or failed to read, also when it refuses the configuration.
func (w *Watcher) Load() (*Config, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := newLoader(w.path)
	c, err := l.load()
	w.loaded, w.polled = map[string]string{}, nil
	for path, f := range l.files {
		w.loaded[path] = f.digest()
	}
	return c, err
}

// Changed reports whether the content differs from that of the last Load and
// was the same on the call before this one, so that a file is not caught while
// it is being written.
func (w *Watcher) Changed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := make(map[string]string, len(w.loaded))
	for path := range w.loaded {
		now[path] = readFile(path).digest()
	}
	settled := maps.Equal(now, w.polled)
	w.polled = now
	return settled && !maps.Equal(now, w.loaded)
}

func (f file) digest() string {
	return digest(string(f.data), fmt.Sprint(f.err))
}
