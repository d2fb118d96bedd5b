// Package localpg runs a private Postgres inside a data directory, for as long
// as the calling process lives.
//
// It takes two names in that directory: "postgres.lock", and the folder
// "postgres", which holds the cluster, its password and its socket.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ErrInUse is returned when another server holds the data directory.
var ErrInUse = errors.New("another osbproxy is using this data directory")

const (
	role = "osbproxy"
	// socketPort only names the socket file when there is no TCP listener.
	socketPort = 5432
)

// Options say where and how Postgres runs.
type Options struct {
	// Dir is the data directory. It is created with mode 0700.
	Dir string
	// Log receives Postgres's own log at debug level. Nil discards it.
	Log *slog.Logger
	// Port, unless 0, makes Postgres listen on 127.0.0.1 as well as on its Unix socket.
	Port int
	// Settings are Postgres parameters that replace the defaults.
	Settings map[string]string
}

// Server is a running private Postgres.
type Server struct {
	url, binDir string
	home        *home
	postgres    *process
	stopping    atomic.Bool
	done        chan struct{}
	stop        func() error
}

// Start makes the cluster if there is none, and returns once Postgres accepts
// connections. The context bounds only the start: Postgres runs until Stop, or
// until this process ends in any way.
func Start(ctx context.Context, opts Options) (*Server, error) {
	return start(ctx, opts, thisMachine())
}

func start(ctx context.Context, opts Options, m machine) (_ *Server, err error) {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	h, err := openHome(ctx, opts.Dir, m, opts.Log)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	major, err := h.major()
	if err != nil {
		return nil, err
	}
	s := &Server{home: h, done: make(chan struct{})}
	if s.binDir, err = m.binaries(ctx, h, major); err != nil {
		return nil, err
	}
	if major == 0 {
		if err := h.initCluster(ctx, s.binDir, opts.Settings["fsync"] != "off"); err != nil {
			return nil, err
		}
	}
	password, err := os.ReadFile(h.ours(passwordFile))
	if err != nil {
		return nil, fmt.Errorf("read the private Postgres's password: %w", err)
	}
	ourSocket, itsSocket, err := h.socketDir()
	if err != nil {
		return nil, err
	}
	s.url = connectionURL(strings.TrimSpace(string(password)), ourSocket, opts.Port)
	if s.postgres, err = h.spawn(s.binDir+"/postgres", arguments(h.its(dataDir), itsSocket, opts)...); err != nil {
		return nil, err
	}
	if err := s.awaitReady(ctx); err != nil {
		return nil, errors.Join(err, s.postgres.stop())
	}
	s.stop = sync.OnceValue(func() error {
		s.stopping.Store(true)
		defer h.close()
		return s.postgres.stop()
	})
	go func() {
		<-s.postgres.exited
		if !s.stopping.Load() {
			opts.Log.Error("the private Postgres has exited", "cause", s.postgres.failure())
			close(s.done)
		}
	}()
	return s, nil
}

// URL is the connection URL, with its password, for pgx and for libpq's tools.
// It names the TCP port if there is one, else the socket.
func (s *Server) URL() string { return s.url }

// BinDir is the folder of the Postgres programs in use.
func (s *Server) BinDir() string { return s.binDir }

// PID is the process ID of Postgres's main process.
func (s *Server) PID() int { return s.postgres.pid }

// Done is closed if Postgres exits by itself, and not by Stop. Stop must still
// be called, to free the directory.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop disconnects all clients, shuts Postgres down and frees the directory.
// It may be called more than once.
func (s *Server) Stop() error { return s.stop() }

// awaitReady watches the status line of postmaster.pid, as pg_ctl does. It has
// no limit of its own, because recovery after a crash takes as long as it takes.
func (s *Server) awaitReady(ctx context.Context) error {
	const statusLine = 7
	for {
		if lines := s.home.pidLines(); len(lines) > statusLine && strings.TrimSpace(lines[statusLine]) == "ready" {
			return nil
		}
		select {
		case <-s.postgres.exited:
			return fmt.Errorf("the private Postgres did not start: %s", s.postgres.failure())
		case <-ctx.Done():
			return fmt.Errorf("start the private Postgres: %w", ctx.Err())
		case <-time.After(3 * time.Millisecond):
		}
	}
}

func arguments(data, socketDir string, opts Options) []string {
	settings := map[string]string{
		"listen_addresses":        "",
		"port":                    strconv.Itoa(socketPort),
		"unix_socket_directories": `"` + strings.ReplaceAll(socketDir, `"`, `""`) + `"`,
		"unix_socket_permissions": "0700",
		"fsync":                   "on",
		// Errors, their details and their statements can quote values.
		"log_min_messages":        "log",
		"log_min_error_statement": "panic",
		"log_error_verbosity":     "terse",
		"log_line_prefix":         "",
	}
	if opts.Port != 0 {
		settings["listen_addresses"], settings["port"] = "127.0.0.1", strconv.Itoa(opts.Port)
	}
	maps.Copy(settings, opts.Settings)
	args := []string{"-D", data}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "-c", name+"="+settings[name])
	}
	return args
}

func connectionURL(password, socketDir string, port int) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(role, password), Path: "/postgres", RawQuery: "sslmode=disable"}
	if port != 0 {
		u.Host = "127.0.0.1:" + strconv.Itoa(port)
	} else {
		// libpq does not read "+" as a space.
		host := strings.ReplaceAll(url.QueryEscape(socketDir), "+", "%20")
		u.RawQuery += fmt.Sprintf("&host=%s&port=%d", host, socketPort)
	}
	return u.String()
}
