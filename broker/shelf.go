package broker

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"osbproxy/internal/catalog"
	"osbproxy/internal/osb"
	"osbproxy/internal/upstream"
)

const (
	refreshEvery = time.Minute
	// retryEvery applies while an upstream fails, so that its return is soon noticed.
	retryEvery = 5 * time.Second
	// recheckEvery limits the refreshes that come before a refusal.
	recheckEvery = 3 * time.Second
	// catalogPatience is how long a request waits for a catalog of which we have a copy.
	catalogPatience = 5 * time.Second
)

// shelf holds an upstream's last good catalog.
type shelf struct {
	catalog atomic.Pointer[catalog.Catalog]
	// installing orders the changes of the catalog, and guards savedAt and askedAt.
	installing       sync.Mutex
	savedAt, askedAt time.Time

	mu sync.Mutex
	// version is the API version that the upstream last showed its catalog under.
	version                         string
	fetchedAt, triedAt, recheckedAt time.Time
	failingSince                    time.Time
	flight                          *flight
}

// flight is a fetch of ours that requests can join. Err is set before done is closed.
type flight struct {
	done chan struct{}
	err  error
}

// handOver returns a shelf with the same catalog, for the upstream's new address or credentials.
func (s *shelf) handOver() *shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &shelf{version: s.version, fetchedAt: s.fetchedAt}
	next.catalog.Store(s.catalog.Load())
	return next
}

func (s *shelf) status() (fetchedAt, failingSince time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fetchedAt, s.failingSince
}

// origin is for calls that no platform's request led to.
func (s *shelf) origin() osb.Origin {
	s.mu.Lock()
	defer s.mu.Unlock()
	return osb.Origin{Version: cmp.Or(s.version, fmt.Sprintf("2.%d", osb.NewestMinor))}
}

// catalog returns the last good catalog, or nil if none has been seen.
func (be *backend) catalog() *catalog.Catalog { return be.shelf.catalog.Load() }

// needCatalog waits for the catalog if it has never been seen.
func (be *backend) needCatalog(ctx context.Context) error {
	if be.catalog() != nil {
		return nil
	}
	f := be.refresh()
	select {
	case <-f.done:
	case <-ctx.Done():
		return osb.Cancelled()
	}
	if be.catalog() != nil {
		return nil
	}
	return f.err
}

// recheck fetches the catalog before we withhold or refuse on its word, and
// reports whether it has changed.
func (be *backend) recheck(ctx context.Context) bool {
	s, before := be.shelf, be.catalog()
	s.mu.Lock()
	f, due := s.flight, time.Since(s.recheckedAt) >= recheckEvery && !be.cfg.Paused
	if due {
		s.recheckedAt = time.Now()
	}
	s.mu.Unlock()
	if due {
		f = be.refresh()
	}
	if f != nil {
		select {
		case <-f.done:
		case <-ctx.Done():
		case <-time.After(catalogPatience):
		}
	}
	return be.catalog() != before
}

// refreshIfDue is the background refresh. A paused upstream is left alone once its catalog is known.
func (be *backend) refreshIfDue() {
	s, every := be.shelf, refreshEvery
	s.mu.Lock()
	if !s.failingSince.IsZero() || !be.health.up() {
		every = retryEvery
	}
	due := time.Since(s.triedAt) >= every
	s.mu.Unlock()
	if due && (!be.cfg.Paused || be.catalog() == nil) {
		be.refresh()
	}
}

// refresh starts a fetch of our own, or returns the one under way.
func (be *backend) refresh() *flight {
	s := be.shelf
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flight != nil {
		return s.flight
	}
	f := &flight{done: make(chan struct{})}
	s.flight = f
	go func() {
		defer close(f.done)
		ctx := be.broker.svc.work.ctx
		r := be.fetchCatalog(ctx, s.origin().Request(http.MethodGet, osb.CatalogPath))
		// Some brokers take only the very version that they were written for.
		for minor := osb.NewestMinor; r.status == http.StatusPreconditionFailed && minor >= osb.OldestMinor; minor-- {
			r = be.fetchCatalog(ctx, osb.Origin{Version: fmt.Sprintf("2.%d", minor)}.Request(http.MethodGet, osb.CatalogPath))
		}
		if f.err = r.err; r.err == nil && r.status != http.StatusOK {
			f.err = be.catalogFailed(ctx, be.refusedCatalog(r.status))
		}
		s.mu.Lock()
		s.flight, s.triedAt = nil, time.Now()
		s.mu.Unlock()
	}()
	return f
}

// fetchCatalog asks for the catalog and keeps a good one. Any other answer
// that it returns is the upstream's objection to the request itself.
func (be *backend) fetchCatalog(ctx context.Context, req *osb.Request) reply {
	asked := time.Now()
	r := be.exchange(ctx, req, true)
	switch {
	case r.status == http.StatusBadRequest, r.status == http.StatusPreconditionFailed:
		return r
	case r.fault == upstream.TimedOut, r.fault == upstream.Dropped:
		r.err = be.waitingForCatalog()
	case r.err != nil:
	case r.status != http.StatusOK:
		r.err = be.refusedCatalog(r.status)
	default:
		err := be.install(ctx, r.answer.Body, req.Origin().Version, asked)
		if err == nil {
			be.noteWorking()
			return r
		}
		r = be.failed(req, &upstream.Error{Fault: upstream.Unreadable, Detail: "the catalog is not one: " + err.Error()}, r.status)
	}
	r.err = be.catalogFailed(ctx, r.err)
	return r
}

func (be *backend) refusedCatalog(status int) error {
	be.noteTrouble(reasonUnavailable, fmt.Sprintf("answers a request for its catalog with status %d", status), "")
	return be.waitingForCatalog()
}

func (be *backend) waitingForCatalog() error {
	since := be.since
	if last := be.health.last.Load(); last != nil {
		since = last.since
	}
	return osb.Unavailable("Waiting for upstream %q, which has not shown its catalog since %s. Try again later.", be.cfg.Name, stamp(since))
}

// catalogFailed falls back on the stored catalog, which another replica may have brought up to date.
func (be *backend) catalogFailed(ctx context.Context, cause error) error {
	s := be.shelf
	s.mu.Lock()
	first := s.failingSince.IsZero()
	if first {
		s.failingSince = time.Now()
	}
	s.mu.Unlock()
	if first || be.catalog() == nil {
		if err := be.loadStoredCatalog(ctx); err != nil && ctx.Err() == nil {
			be.broker.svc.log.Warn("cannot read a stored catalog", "broker", be.broker.Name(), "upstream", be.cfg.Name, "error", err)
		}
	}
	return cause
}

func (be *backend) loadStoredCatalog(ctx context.Context) error {
	stored, err := be.broker.svc.store.LoadCatalog(ctx, be.id)
	if stored == nil || err != nil {
		return err
	}
	s := be.shelf
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := time.Now().Add(-stored.Age); be.catalog() == nil || at.After(s.fetchedAt) && !be.catalog().Same(stored.Raw) {
		s.catalog.Store(stored.Catalog)
		s.fetchedAt, s.version = at, stored.APIVersion
	}
	return nil
}

// install keeps a catalog, unless one that was asked for later is already in place.
func (be *backend) install(ctx context.Context, raw []byte, version string, asked time.Time) error {
	s := be.shelf
	s.installing.Lock()
	defer s.installing.Unlock()
	c := be.catalog()
	changed := !c.Same(raw)
	if changed {
		var (
			earlier []*catalog.Plan
			err     error
		)
		if c != nil {
			earlier = c.Plans
		}
		if c, err = catalog.Parse(raw, earlier); err != nil {
			return err
		}
	}
	if asked.Before(s.askedAt) {
		return nil
	}
	s.askedAt = asked
	s.mu.Lock()
	s.catalog.Store(c)
	s.fetchedAt, s.failingSince, s.version = time.Now(), time.Time{}, cmp.Or(version, s.version)
	version = s.version
	s.mu.Unlock()

	if changed || time.Since(s.savedAt) >= refreshEvery/2 {
		s.savedAt = time.Now()
		if err := be.broker.svc.store.SaveCatalog(ctx, be.id, c, version); err != nil && ctx.Err() == nil {
			be.broker.svc.log.Warn("cannot store a catalog; the next refresh tries again", "broker", be.broker.Name(), "upstream", be.cfg.Name, "error", err)
		}
	}
	return nil
}
