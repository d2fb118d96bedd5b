// Package broker holds the proxy's rules: what to forward, to which upstream,
// and what to remember of it. It serves no HTTP and writes no SQL.
//
// An error of type *osb.Error is a refusal that the caller may read. Any other
// error means that the database could not be used.
package broker

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"osbproxy/internal/config"
	"osbproxy/internal/metrics"
	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// Options are the parts that a Service is made of.
type Options struct {
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Load reads the configuration, at the start and on every reload.
	Load func() (*config.Config, error)
	// Retention is how long history is kept.
	Retention time.Duration
	// MaxInFlight limits each broker's requests, so that one can't starve the others.
	MaxInFlight int
}

// Service is one replica: the brokers of the current configuration, and their background work.
type Service struct {
	store       *store.Store
	metrics     *metrics.Metrics
	log         *slog.Logger
	load        func() (*config.Config, error)
	retention   time.Duration
	maxInFlight int64

	current   atomic.Pointer[setup]
	reloading sync.Mutex
	refused   atomic.Pointer[config.Faults]

	readBacks atomic.Pointer[map[planAt]store.ReadBacks]
	census    census
	work      work
}

// setup is one admitted configuration. A request keeps the one that it began with.
type setup struct {
	cfg      *config.Config
	loadedAt time.Time
	brokers  []*Broker
	// names has every identity in the database, those that were removed too.
	names []store.BrokerName
}

// Broker is one URL on the proxy, under one configuration.
type Broker struct {
	svc      *Service
	id       int32
	cfg      *config.Broker
	backends []*backend
	*lasting
}

// lasting is the part of a Broker that outlives a reload.
type lasting struct {
	inFlight  atomic.Int64
	union     union
	firstSeen firstSeen
}

// New admits the configuration and starts the background work, which runs until Close.
func New(ctx context.Context, opts Options) (*Service, error) {
	s := &Service{
		store: opts.Store, metrics: opts.Metrics, log: opts.Log, load: opts.Load,
		retention: opts.Retention, maxInFlight: int64(opts.MaxInFlight),
	}
	s.current.Store(&setup{cfg: &config.Config{}})
	s.work.init()
	if err := s.swap(ctx); err != nil {
		return nil, err
	}
	if err := s.loadReadBacks(ctx); err != nil {
		return nil, err
	}
	s.metrics.Watch(s.gauges, s.store.PoolStats)
	s.start()
	return s, nil
}

// Ready reports whether this replica can record requests. Upstreams don't count.
func (s *Service) Ready(ctx context.Context) error { return s.store.Ready(ctx) }

// Match returns the broker that an escaped path belongs to, and the path from /v2 on.
func (s *Service) Match(path string) (*Broker, string, error) {
	current := s.current.Load()
	for _, b := range current.brokers {
		if rest, ok := under(path, b.cfg.Path); ok {
			return b, rest, nil
		}
	}
	for _, name := range current.names {
		// A 404 to a delete could pass for "it is gone".
		if _, ok := under(path, name.Path); ok && current.removed(name.Name) {
			return nil, "", osb.Unavailable("Broker %q has been removed from the proxy's configuration. Ask its operator to put it back.", name.Name)
		}
	}
	return nil, "", osb.Errorf(http.StatusNotFound, "No broker is served at this path. Check the URL that the broker was registered with.")
}

func under(path, prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(prefix, "/"))
	// A URL registered with a trailing slash makes some platforms send two.
	if strings.HasPrefix(rest, "//") {
		rest = rest[1:]
	}
	return rest, ok && strings.HasPrefix(rest, "/v2/")
}

// Broker returns the broker of that name.
func (s *Service) Broker(name string) (*Broker, error) {
	for _, b := range s.current.Load().brokers {
		if b.cfg.Name == name {
			return b, nil
		}
	}
	return nil, osb.Errorf(http.StatusNotFound, "There is no broker named %.100q. GET /api/v1/brokers lists them.", name)
}

func (c *setup) broker(id int32) *Broker {
	for _, b := range c.brokers {
		if b.id == id {
			return b
		}
	}
	return nil
}

func (c *setup) brokerIDs() []int32 {
	ids := make([]int32, len(c.brokers))
	for i, b := range c.brokers {
		ids[i] = b.id
	}
	return ids
}

// Name returns the broker's name.
func (b *Broker) Name() string { return b.cfg.Name }

// Platforms returns the credentials that may call the broker.
func (b *Broker) Platforms() []config.Credentials { return b.cfg.Platforms }

// Enter counts a request in, unless too many are in flight. Leave must follow a nil error.
func (b *Broker) Enter() error {
	if b.inFlight.Add(1) > b.svc.maxInFlight {
		b.Leave()
		return osb.Unavailable("The proxy is at its limit of %d requests in flight for this broker. Try again shortly.", b.svc.maxInFlight)
	}
	return nil
}

// Leave counts a request out.
func (b *Broker) Leave() { b.inFlight.Add(-1) }

func (b *Broker) key(instanceID string) state.Key { return state.Key{Broker: b.id, ID: instanceID} }

func (b *Broker) loadInstance(ctx context.Context, id string) (*state.Instance, error) {
	return b.svc.store.LoadInstance(ctx, b.key(id))
}
