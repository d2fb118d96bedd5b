package broker

import (
	"context"
	"fmt"
	"slices"

	"osbproxy/internal/config"
	"osbproxy/store"
)

// Admit checks a configuration against the instances in a database, as the
// server does before it uses one, and changes nothing. A refusal is a *config.Faults.
func Admit(ctx context.Context, db *store.Store, cfg *config.Config) error {
	_, err := identify(ctx, db, cfg)
	return err
}

// admission works out which stored identity each configured name stands for.
type admission struct {
	db     *store.Store
	cfg    *config.Config
	faults config.Faults
	err    error
}

// identity is a stored broker or upstream, with the upstreams whose instances are its own.
type identity struct {
	id        int32
	name      string
	upstreams []store.UpstreamName
}

// identify returns the configuration's brokers and upstreams with their stored
// IDs, or refuses it if it would leave instances without either.
func identify(ctx context.Context, db *store.Store, cfg *config.Config) ([]store.BrokerName, error) {
	stored, err := db.Names(ctx)
	if err != nil {
		return nil, err
	}
	a := &admission{db: db, cfg: cfg}
	var brokers []identity
	for _, b := range stored {
		brokers = append(brokers, identity{b.ID, b.Name, b.Upstreams})
	}

	var names []store.BrokerName
	for _, b := range cfg.Brokers {
		own := a.claim(ctx, &brokers, "broker", b.Name, b.PreviousNames)
		name := store.BrokerName{ID: own.id, Name: b.Name, Path: b.Path}
		var upstreams []identity
		for _, u := range own.upstreams {
			upstreams = append(upstreams, identity{u.ID, u.Name, []store.UpstreamName{u}})
		}
		for _, u := range b.Upstreams {
			name.Upstreams = append(name.Upstreams, store.UpstreamName{ID: a.claim(ctx, &upstreams, "upstream", u.Name, u.PreviousNames).id, Name: u.Name})
		}
		for _, left := range upstreams {
			a.strand(ctx, left, "upstream", b.Name+"/"+left.name, own.name+"/"+left.name)
		}
		names = append(names, name)
	}
	for _, left := range brokers {
		a.strand(ctx, left, "broker", left.name)
	}

	if a.err == nil && len(a.faults.List) > 0 {
		return nil, &a.faults
	}
	return names, a.err
}

// claim takes out of stored the identities that go by a name or its previous
// names, and returns the one that lives on: the zero identity if there is none.
func (a *admission) claim(ctx context.Context, stored *[]identity, kind, name string, previous []string) identity {
	var found []identity
	for _, wanted := range append([]string{name}, previous...) {
		if at := slices.IndexFunc(*stored, func(i identity) bool { return i.name == wanted }); at >= 0 {
			found = append(found, (*stored)[at])
			*stored = slices.Delete(*stored, at, at+1)
		}
	}
	if len(found) == 0 {
		return identity{}
	}
	if len(found) == 1 {
		return found[0]
	}
	used := slices.DeleteFunc(slices.Clone(found), func(i identity) bool { return a.count(ctx, i) == 0 })
	if len(used) > 1 {
		a.fault("%ss %q and %q both have instances, so previous_names cannot make them one; keep both in the configuration", kind, used[0].name, used[1].name)
	}
	return append(used, found...)[0]
}

// strand refuses the loss of an identity that has instances, unless one of its names is listed as removed.
func (a *admission) strand(ctx context.Context, left identity, kind string, names ...string) {
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(a.cfg.Removed, name) }) {
		return
	}
	if n := a.count(ctx, left); n > 0 {
		instances := "instances"
		if n == 1 {
			instances = "instance"
		}
		a.fault("%s %q has %d %s in the database but is not in the configuration; put it back, rename it with `previous_names: [%s]`, or confirm with `removed: [%s]`",
			kind, names[0], n, instances, left.name, names[0])
	}
}

func (a *admission) count(ctx context.Context, i identity) (total int64) {
	for _, u := range i.upstreams {
		if a.err != nil {
			break
		}
		var n int64
		n, a.err = a.db.CountInstances(ctx, u.ID)
		total += n
	}
	return total
}

func (a *admission) fault(format string, args ...any) {
	file := a.cfg.File
	if file == "" {
		file = "--broker-url"
	}
	a.faults.List = append(a.faults.List, config.Fault{File: file, Message: fmt.Sprintf(format, args...)})
}
