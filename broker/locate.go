package broker

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

// placement returns the upstream that an instance's row names.
func (b *Broker) placement(in *state.Instance) (*backend, error) {
	if be := b.backendByID(in.Upstream); be != nil {
		return be, nil
	}
	return nil, osb.Unavailable("This instance lives at upstream %q, which is not in the proxy's configuration. Ask the proxy's operator to put it back.",
		b.svc.current.Load().upstreamName(in.Upstream))
}

// home returns the upstream of an existing instance, whether we know it or not.
func (b *Broker) home(ctx context.Context, in *state.Instance, req *osb.Request) (*backend, error) {
	// The clean-up after a refused provision goes where that was aimed.
	cleanUp := in.Aimed && req.Method == http.MethodDelete && b.backendByID(in.Upstream) != nil
	if in.Placed || cleanUp {
		return b.placement(in)
	}
	be, err := b.locate(ctx, req)
	if err == nil {
		in.Upstream = be.id
	}
	return be, err
}

// currentPlan returns the plan that a request says its instance has now.
func currentPlan(req *osb.Request) string {
	return cmp.Or(req.Object.Text("previous_values", "plan_id"), req.Field("plan_id"))
}

// locate finds the upstream of an instance that we don't know.
func (b *Broker) locate(ctx context.Context, req *osb.Request) (*backend, error) {
	if len(b.backends) == 1 {
		return b.backends[0], nil
	}
	serviceID, planID := req.Field("service_id"), currentPlan(req)
	unseen := each(b.backends, func(be *backend) error { return be.needCatalog(ctx) })
	if err := cmp.Or(unseen...); err != nil {
		return nil, err
	}
	candidates := b.offering(serviceID, planID)
	if len(candidates) == 1 {
		return candidates[0], nil
	}

	replies := each(candidates, func(be *backend) reply {
		// Where instances can't be fetched, a 404 is about the route.
		if !be.retrievable(serviceID, planID) {
			return reply{}
		}
		return be.ask(ctx, fetchInstance(req.Origin(), req.InstanceID, serviceID, planID))
	})
	var found []*backend
	var silent error
	missing := 0
	for i, r := range replies {
		switch {
		case r.status == http.StatusOK && r.err == nil, r.status == http.StatusUnprocessableEntity:
			found = append(found, candidates[i])
		case r.status == http.StatusNotFound:
			missing++
		case r.err != nil, r.status >= 500 && r.status != http.StatusNotImplemented, r.status == http.StatusTooManyRequests:
			silent = osb.Unavailable("Waiting for upstream %q, which may hold this instance and is not answering. Try again later.", candidates[i].cfg.Name)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		candidates = found
	case silent != nil:
		// To fall back now would let an outage choose the upstream.
		return nil, silent
	case missing == len(candidates) && req.Method == http.MethodDelete:
		return nil, osb.Errorf(http.StatusGone, "No upstream has this instance.")
	case missing == len(candidates):
		return nil, osb.Errorf(http.StatusNotFound, "No upstream has this instance.")
	}
	if at := slices.IndexFunc(candidates, func(be *backend) bool { return be.cfg.Adopts }); at >= 0 {
		return candidates[at], nil
	}
	return nil, osb.Unavailable("The proxy cannot tell which upstream has this instance. Its operator must import the instance (`osbproxy import`), or mark one upstream with `adopts: true`.")
}

// offering returns the upstreams that have, or once had, the plan; failing that the service; failing that all.
func (b *Broker) offering(serviceID, planID string) []*backend {
	for _, lacks := range []func(*backend) bool{
		func(be *backend) bool { return be.catalog().Plan(serviceID, planID) == nil },
		func(be *backend) bool { return be.catalog().Service(serviceID) == nil },
	} {
		if have := slices.DeleteFunc(slices.Clone(b.backends), lacks); len(have) > 0 {
			return have
		}
	}
	return b.backends
}

// retrievable reports whether a GET would find the instance. A request that
// names no service may be for any of them.
func (be *backend) retrievable(serviceID, planID string) bool {
	c := be.catalog()
	if plan := cmp.Or(c.Plan(serviceID, planID), c.Service(serviceID)); plan != nil {
		return plan.InstancesRetrievable
	}
	if c == nil {
		return false
	}
	for _, plan := range c.Plans {
		if !plan.InstancesRetrievable {
			return false
		}
	}
	return true
}

func fetchInstance(origin osb.Origin, id, serviceID, planID string) *osb.Request {
	return origin.Request(http.MethodGet, osb.InstancePath(id), "service_id", serviceID, "plan_id", planID)
}

// each calls f for all upstreams at once.
func each[T any](backends []*backend, f func(*backend) T) []T {
	results := make([]T, len(backends))
	var all sync.WaitGroup
	for i, be := range backends {
		all.Go(func() { results[i] = f(be) })
	}
	all.Wait()
	return results
}
