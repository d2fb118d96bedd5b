package broker

import (
	"context"
	"sync"
	"time"

	"osbproxy/internal/metrics"
	"osbproxy/internal/state"
	"osbproxy/store"
)

const (
	// censusRest keeps counting to a small share of the database's time: a
	// count is kept for this many times as long as it took.
	censusRest = 100
	// censusPatience is how long a scrape waits for a new count before it takes the old one.
	censusPatience = 50 * time.Millisecond
	censusTimeout  = time.Minute
)

// census is the last count of the database.
type census struct {
	mu       sync.Mutex
	counts   map[int32]*store.Census
	clock    state.Clock
	goodTill time.Time
	counting chan struct{}
}

func (s *Service) counted() (map[int32]*store.Census, state.Clock) {
	c := &s.census
	c.mu.Lock()
	if c.counting == nil && time.Now().After(c.goodTill) {
		c.counting = make(chan struct{})
		s.work.spawn(s.recount)
	}
	counting := c.counting
	c.mu.Unlock()
	if counting != nil {
		select {
		case <-counting:
		case <-time.After(censusPatience):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts, c.clock
}

func (s *Service) recount(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	began := time.Now()
	counts, clock, err := s.store.TakeCensus(ctx)

	c := &s.census
	c.mu.Lock()
	defer c.mu.Unlock()
	// While the database is away the gauges are absent rather than wrong.
	c.counts, c.clock, c.goodTill = counts, clock, time.Now().Add(min(censusRest*time.Since(began), 5*time.Minute))
	if err != nil {
		c.counts, c.goodTill = nil, time.Time{}
	}
	close(c.counting)
	c.counting = nil
}

func (s *Service) gauges() []metrics.Broker {
	counts, clock := s.counted()
	var all []metrics.Broker
	for _, b := range s.current.Load().brokers {
		g := metrics.Broker{Name: b.Name(), Conditions: map[string]int{
			conditionStale: 0, conditionConflict: 0, conditionPlanNotFound: 0, conditionUnusable: 0, conditionAliasKey: 0, conditionResets: 0,
		}}
		for _, c := range b.conditions()[1:] {
			g.Conditions[c.Type]++
		}
		g.UnusableSchemas = g.Conditions[conditionUnusable]
		for _, be := range b.backends {
			fetchedAt, _ := be.shelf.status()
			g.Upstreams = append(g.Upstreams, metrics.Upstream{Name: be.cfg.Name, Up: be.health.up(), Paused: be.cfg.Paused, CatalogFetchedAt: fetchedAt})
		}
		if counts != nil {
			g.Counts = countsOf(counts[b.id], clock)
		}
		all = append(all, g)
	}
	return all
}

func countsOf(c *store.Census, clock state.Clock) *metrics.Counts {
	if c == nil {
		c = &store.Census{}
	}
	counts := &metrics.Counts{Instances: map[string]int64{}, Credentials: map[string]int64{}, Drift: c.Drift, Bindings: c.Bindings}
	for _, name := range instanceStates {
		counts.Instances[name] = c.Instances[state.InstanceState(name)]
	}
	for _, name := range credentialStates {
		counts.Credentials[name] = c.Credentials[state.CredentialState(name)]
	}
	if !c.OldestOperation.IsZero() {
		counts.OldestOperation = clock.Now().Sub(c.OldestOperation)
	}
	return counts
}
