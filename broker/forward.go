package broker

import (
	"context"
	"net/http"
	"slices"

	"osbproxy/internal/osb"
)

// FetchInstance passes on the GET of an instance.
func (b *Broker) FetchInstance(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	be, err := b.homeOf(ctx, req)
	if err != nil {
		return nil, err
	}
	r := be.call(ctx, req)
	return r.answer, r.err
}

// Extension passes on a request that the specification doesn't define, and its answer, untouched.
func (b *Broker) Extension(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	if req.BindingID != "" {
		view, err := b.loadBinding(ctx, req)
		if err != nil {
			return nil, err
		}
		if view.Bound() == nil && view.Credential(req.BindingID) != nil {
			return nil, noBinding()
		}
	}
	be, err := b.homeOf(ctx, req)
	switch {
	case err != nil:
		return nil, err
	case be.cfg.Paused:
		return nil, be.pausedError()
	}
	r := be.exchange(ctx, req, false)
	return r.answer, r.err
}

func (b *Broker) homeOf(ctx context.Context, req *osb.Request) (*backend, error) {
	if req.InstanceID == "" {
		at := slices.IndexFunc(b.backends, func(be *backend) bool { return be.cfg.Adopts || len(b.backends) == 1 })
		if at < 0 {
			return nil, osb.Errorf(http.StatusNotFound, "This route names no instance, so the proxy cannot tell which upstream it is for. Its operator can mark one with `adopts: true`.")
		}
		return b.backends[at], nil
	}
	in, err := b.loadInstance(ctx, req.InstanceID)
	if err != nil {
		return nil, err
	}
	return b.home(ctx, in, req)
}
