package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"osbproxy/api"
	"osbproxy/broker"
	"osbproxy/internal/config"
	"osbproxy/internal/metrics"
)

const (
	watchEvery = 500 * time.Millisecond
	// reloadRetry applies when a reload failed for want of the database.
	reloadRetry = 5 * time.Second
)

// server is a running proxy.
type server struct {
	log     *slog.Logger
	db      *database
	service *broker.Service
	ports   *ports
	// watcher is nil without --config.
	watcher    *config.Watcher
	adminToken string
	drain      time.Duration

	servers []*http.Server
	failed  chan error
	hangUps chan os.Signal
}

// startServer wires the parts together and starts serving. It checks what is
// quick to check first, so that a typo doesn't wait for Postgres.
func startServer(ctx context.Context, c *serveCmd, log *slog.Logger) (_ *server, err error) {
	s := &server{log: log, drain: time.Duration(c.ShutdownTimeout), failed: make(chan error, 2), hangUps: make(chan os.Signal, 1)}
	signal.Notify(s.hangUps, syscall.SIGHUP)
	_, from, err := c.Brokers.read()
	if err != nil {
		return nil, err
	}
	s.watcher = from.watcher
	opts := api.Options{Metrics: metrics.New(version()), Log: log}
	if opts.AdminToken, opts.ViewerToken, err = c.tokens(); err != nil {
		return nil, err
	}
	if c.MaxInFlight < 1 {
		return nil, usageError("--max-in-flight must be at least 1")
	}
	if s.ports, err = listen(c); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.ports.close()
			if s.db != nil {
				err = errors.Join(err, s.db.close())
			}
		}
	}()

	if s.db, err = c.Database.open(ctx, access{keys: &c.Keys, log: log}); err != nil {
		return nil, err
	}
	if dir := s.db.dir; dir != "" {
		if opts.AdminToken == "" {
			if opts.AdminToken, err = dir.readOrMake(tokenFile, rand.Text); err != nil {
				return nil, err
			}
			log.Info("the admin token is in the data directory", "file", dir.path(tokenFile))
		}
		if err := dir.write(adminURLFile, s.ports.adminURL); err != nil {
			return nil, err
		}
	} else if opts.AdminToken == "" && opts.ViewerToken == "" {
		log.Warn("the admin API refuses everyone, since there is no --admin-token")
	}
	s.service, err = broker.New(ctx, broker.Options{
		Store: s.db.Store, Metrics: opts.Metrics, Log: log, Load: from.load,
		Retention: time.Duration(c.HistoryRetention), MaxInFlight: c.MaxInFlight,
	})
	if err != nil {
		return nil, err
	}

	opts.Service, s.adminToken = s.service, opts.AdminToken
	if s.ports.admin == nil {
		s.serve(s.ports.osb, api.OnePort(opts))
	} else {
		platforms, operators := api.TwoPorts(opts)
		s.serve(s.ports.osb, platforms)
		s.serve(s.ports.admin, operators)
	}
	log.Info("listening", "osb", s.ports.osbURL, "admin", s.ports.adminURL, "version", version())
	return s, nil
}

func (c *serveCmd) tokens() (admin, viewer string, err error) {
	if admin, err = secret("admin-token", c.AdminToken, c.AdminTokenFile); err == nil {
		viewer, err = secret("viewer-token", c.ViewerToken, c.ViewerTokenFile)
	}
	admin, viewer = strings.TrimSpace(admin), strings.TrimSpace(viewer)
	if err == nil && admin != "" && admin == viewer {
		err = usageError("--viewer-token equals --admin-token, so viewers could change everything: give each its own")
	}
	return admin, viewer, err
}

// wait serves until ctx ends or a part fails, then shuts everything down.
func (s *server) wait(ctx context.Context) error {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return s.stop()
		case err := <-s.failed:
			return errors.Join(err, s.stop())
		case <-s.db.failed():
			return errors.Join(errors.New("the private Postgres has exited: start the proxy again, with --log-level debug to see why"), s.stop())
		case <-ticker.C:
			if s.watcher == nil || !s.watcher.Changed() {
				continue
			}
		case <-s.hangUps:
		case <-again:
		}
		again = nil
		// The service logs the outcome. A refused file is tried again when it changes.
		if err := s.service.Reload(ctx); err != nil {
			if _, refused := errors.AsType[*config.Faults](err); !refused {
				again = time.After(reloadRetry)
			}
		}
	}
}

// stop lets requests in flight finish and record their outcomes. One that
// outlasts the timeout is accounted for when its lease ends.
func (s *server) stop() error {
	s.log.Info("shutting down", "timeout", s.drain.String())
	ctx, cancel := context.WithTimeout(context.Background(), s.drain)
	defer cancel()
	var all sync.WaitGroup
	for _, srv := range s.servers {
		all.Go(func() {
			if err := srv.Shutdown(ctx); err != nil {
				s.log.Warn("requests were still in flight when --shutdown-timeout ran out", "error", errors.Join(err, srv.Close()))
			}
		})
	}
	all.Wait()
	s.service.Close(ctx)
	return s.db.close()
}
