package broker

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"osbproxy/internal/catalog"
	"osbproxy/internal/osb"
)

// Catalog asks the upstreams for their catalogs and answers with the union.
// For one that fails or is slow its last good catalog stands in; the answer is
// never a partial list.
func (b *Broker) Catalog(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	ask := *req
	ask.Header = req.Header.Clone()
	// We need the whole catalog, whatever the platform has cached.
	for _, name := range [...]string{"If-None-Match", "If-Modified-Since", "Range"} {
		ask.Header.Del(name)
	}
	replies := make([]chan reply, len(b.backends))
	for i, be := range b.backends {
		replies[i] = make(chan reply, 1)
		if be.cfg.Paused && be.catalog() != nil {
			replies[i] <- reply{err: be.pausedError()}
			continue
		}
		// A fetch that outlasts this request still brings our copy up to date.
		go func() { replies[i] <- be.fetchCatalog(b.svc.work.ctx, &ask) }()
	}

	patience, cancel := context.WithTimeout(ctx, catalogPatience)
	defer cancel()
	for i, be := range b.backends {
		limit := patience
		if be.catalog() == nil {
			limit = ctx
		}
		r := reply{err: be.waitingForCatalog()}
		select {
		case r = <-replies[i]:
		case <-limit.Done():
		}
		switch {
		case r.err == nil && (len(b.backends) == 1 || r.status != http.StatusOK):
			return r.answer, nil
		case be.catalog() == nil:
			return nil, r.err
		}
	}

	body, err := b.merged(ctx)
	if err != nil {
		return nil, err
	}
	return osb.Verbatim(http.StatusOK, body), nil
}

// union is the merger of a broker's catalogs, kept until one of them changes.
type union struct {
	mu sync.Mutex
	of []*catalog.Catalog
	// body is nil if the catalogs conflict.
	body     []byte
	conflict error
	// good is the last body that this replica made, and saved the last that it stored.
	good, saved []byte
}

// unite returns the union of the present catalogs, or why there is none. Both are nil while one is unseen.
func (b *Broker) unite() (body []byte, conflict error) {
	catalogs := make([]*catalog.Catalog, len(b.backends))
	for i, be := range b.backends {
		if catalogs[i] = be.catalog(); catalogs[i] == nil {
			return nil, nil
		}
	}
	u := &b.union
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Equal(u.of, catalogs) {
		u.of, u.body, u.conflict = catalogs, catalogs[0].Raw, nil
		if len(catalogs) > 1 {
			u.body, u.conflict = catalog.Union(catalogs)
		}
	}
	return u.body, u.conflict
}

// keepUnion stores a good union, so that it can stand in on any replica once the catalogs conflict.
func (b *Broker) keepUnion(ctx context.Context, body []byte) {
	u := &b.union
	u.mu.Lock()
	u.good = body
	saved := bytes.Equal(u.saved, body)
	u.mu.Unlock()
	if saved {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// The background work tries again after a failure.
	if b.svc.store.SaveUnion(ctx, b.id, body) == nil {
		u.mu.Lock()
		u.saved = body
		u.mu.Unlock()
	}
}

// merged returns the union, or the last good one while the catalogs conflict.
func (b *Broker) merged(ctx context.Context) ([]byte, error) {
	body, conflict := b.unite()
	if conflict == nil {
		b.keepUnion(ctx, body)
		return body, nil
	}
	if stored, err := b.svc.store.LoadUnion(ctx, b.id); err == nil && stored != nil {
		return stored, nil
	}
	b.union.mu.Lock()
	defer b.union.mu.Unlock()
	if b.union.good != nil {
		return b.union.good, nil
	}
	return nil, osb.Unavailable("The catalogs of this broker's upstreams cannot be merged: %v. The proxy's operator must give them one ID, or serve them as separate brokers.", conflict)
}

func (s *Service) refreshCatalogs() {
	for _, b := range s.current.Load().brokers {
		for _, be := range b.backends {
			be.refreshIfDue()
		}
	}
}
