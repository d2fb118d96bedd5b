package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/config"
	"osbproxy/internal/upstream"
	"osbproxy/store"
)

// Reload reads the configuration again and serves with it. A refusal is a
// *config.Faults; on any error the last good configuration keeps serving.
func (s *Service) Reload(ctx context.Context) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	err := s.swap(ctx)
	hash := s.current.Load().cfg.Hash
	faults, _ := errors.AsType[*config.Faults](err)
	s.refused.Store(faults)
	if err != nil {
		s.metrics.Reloaded(false, hash)
		s.log.Error("configuration refused; the last good one keeps serving", "error", err)
		return err
	}
	s.log.Info("configuration reloaded", "hash", hash)
	return nil
}

// Config returns the configuration in use, without secrets.
func (s *Service) Config() adminapi.Config {
	current := s.current.Load()
	view := adminapi.Config{Hash: current.cfg.Hash, File: current.cfg.File, LoadedAt: current.loadedAt, View: current.cfg.View()}
	if faults := s.refused.Load(); faults != nil {
		view.Faults = faults.List
	}
	return view
}

// swap prepares everything that a configuration needs, then puts it in place.
func (s *Service) swap(ctx context.Context) error {
	cfg, err := s.load()
	if err != nil {
		return err
	}
	old := s.current.Load()
	next := &setup{cfg: cfg, loadedAt: time.Now().UTC(), names: old.names}
	// With the same names there is nothing to ask the database, so a secret can be rotated while it is down.
	if !sameNames(old.cfg, cfg) {
		if next.names, err = s.register(ctx, cfg); err != nil {
			return err
		}
	}
	for _, brokerCfg := range cfg.Brokers {
		b, err := s.prepare(ctx, brokerCfg, next.names, old)
		if err != nil {
			return err
		}
		next.brokers = append(next.brokers, b)
	}
	s.current.Store(next)
	s.metrics.Reloaded(true, cfg.Hash)
	s.refreshCatalogs()
	return nil
}

func (s *Service) register(ctx context.Context, cfg *config.Config) ([]store.BrokerName, error) {
	names, err := identify(ctx, s.store, cfg)
	if err == nil {
		err = s.store.RegisterNames(ctx, names)
	}
	if err != nil {
		return nil, err
	}
	return s.store.Names(ctx)
}

func sameNames(a, b *config.Config) bool {
	return slices.Equal(a.Removed, b.Removed) && slices.EqualFunc(a.Brokers, b.Brokers, func(a, b *config.Broker) bool {
		return a.Name == b.Name && a.Path == b.Path && slices.Equal(a.PreviousNames, b.PreviousNames) &&
			slices.EqualFunc(a.Upstreams, b.Upstreams, func(a, b *config.Upstream) bool {
				return a.Name == b.Name && slices.Equal(a.PreviousNames, b.PreviousNames)
			})
	})
}

// prepare makes a broker, with the connections, catalogs and health that its predecessor had.
func (s *Service) prepare(ctx context.Context, cfg *config.Broker, names []store.BrokerName, old *setup) (*Broker, error) {
	errRenamed := fmt.Errorf("another replica has just renamed broker %q or one of its upstreams: give all replicas the same configuration", cfg.Name)
	at := slices.IndexFunc(names, func(n store.BrokerName) bool { return n.Name == cfg.Name })
	if at < 0 {
		return nil, errRenamed
	}
	name := names[at]
	b := &Broker{svc: s, id: name.ID, cfg: cfg, lasting: &lasting{}}
	before := old.broker(b.id)
	if before == nil {
		before = &Broker{lasting: b.lasting}
	}
	b.lasting = before.lasting

	for _, u := range cfg.Upstreams {
		at := slices.IndexFunc(name.Upstreams, func(n store.UpstreamName) bool { return n.Name == u.Name })
		if at < 0 {
			return nil, errRenamed
		}
		be := &backend{broker: b, id: name.Upstreams[at].ID, cfg: u, since: time.Now(), turns: make(chan struct{}, jobsPerUpstream)}
		was := before.backendByID(be.id)
		if was != nil && was.cfg.Paused == u.Paused {
			be.since = was.since
		}
		switch {
		case was == nil:
			be.client, be.health, be.shelf = upstream.New(u), &health{}, &shelf{}
			if err := be.loadStoredCatalog(ctx); err != nil {
				return nil, err
			}
		case was.cfg.Connection != u.Connection:
			be.client, be.health, be.shelf = upstream.New(u), &health{}, was.shelf.handOver()
		default:
			be.client, be.health, be.shelf = was.client, was.health, was.shelf
		}
		b.backends = append(b.backends, be)
	}
	return b, nil
}

func (c *setup) removed(name string) bool { return slices.Contains(c.cfg.Removed, name) }

// upstreamName also knows the upstreams that have been removed.
func (c *setup) upstreamName(id int32) string {
	for _, b := range c.names {
		for _, u := range b.Upstreams {
			if u.ID == id {
				return u.Name
			}
		}
	}
	return fmt.Sprintf("#%d", id)
}
