package broker

import (
	"bytes"
	"context"

	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
)

// Provision creates an instance, or passes on the repeat of a provision.
func (b *Broker) Provision(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	if err := needPlan(req); err != nil {
		return nil, err
	}
	asked := false
	return b.exclusively(ctx, req.InstanceID, func(in *state.Instance) (*osb.Answer, error) {
		if p := in.Pending; p != nil && !asked && (p.Kind == state.Deprovision || p.Kind == state.Provision && !bytes.Equal(p.Digest, provisionDigest(req))) {
			// If a deprovision has ended, this is a new instance and may belong
			// elsewhere. If another provision has failed, this one takes its place.
			asked = true
			return nil, b.followThenRetry(ctx, in)
		}
		return b.provision(ctx, in, req)
	})
}

func provisionDigest(req *osb.Request) []byte {
	return digest(essence(req, "service_id", "plan_id", "parameters"))
}

func (b *Broker) provision(ctx context.Context, in *state.Instance, req *osb.Request) (*osb.Answer, error) {
	be, err := b.destination(ctx, in, req)
	if err != nil {
		return nil, err
	}
	serviceID, planID := req.Object.Text("service_id"), req.Object.Text("plan_id")
	t, err := be.terms(ctx, serviceID, planID)
	if err != nil {
		return nil, err
	}

	it := &state.Intent{
		Digest: provisionDigest(req),
		Fresh:  !in.Held(),
		Repeat: in.Held() && (in.Rest == state.Ready || in.Updated || in.Pending != nil),
	}
	// A broker compares a repeat with the first request, so it must carry the same defaults.
	same := in.Held() && bytes.Equal(it.Digest, in.First)
	checked := be.checked(ctx, &t, func(t terms) params.Checked {
		if it.Defaults = in.Defaults; !same {
			it.Defaults = t.Values.Resolve(t.Create)
		}
		return params.Check(req.Parameters(), it.Defaults, t.Create, t.Policy.Rules)
	})
	entry := newEntry(in, req, state.Provision, planID)
	entry.Detail.Requested = req.Parameters()
	out, warnings := applyChecked(entry, req, checked, t.Policy.Observe)
	if t.Policy.Observe {
		it.Defaults = nil
		if same && len(in.Defaults) > 0 {
			it.Defaults, out = in.Defaults, req.WithParameters(checked.Values)
		}
	}

	if it.Fresh && !in.Placed {
		in.Upstream, in.ServiceID, in.Aimed = be.id, serviceID, true
	}
	if checked.Refusal != "" && !t.Policy.Observe {
		if !same && (!it.Repeat || in.MaybeGone) {
			return nil, b.refuse(ctx, in, entry)
		}
		// A repeat creates nothing, and only the upstream can say whether it conflicts.
		entry.Facts.Refusal, entry.Facts.Warnings = "", append(entry.Facts.Warnings, checked.Faults...)
	}
	if it.Fresh {
		if in.Rest == state.Gone {
			in.StartLife()
		}
		in.Upstream, in.ServiceID, in.Aimed = be.id, serviceID, true
	}
	it.Apply, it.Warnings = out.Parameters(), warnings
	for _, name := range changeableFields {
		if value := req.Object.Get(name); value != nil {
			it.Fields.Set(name, value)
		}
	}
	return b.send(ctx, in, call{backend: be, terms: t, request: out, intent: it, entry: entry})
}

// destination is the instance's own upstream if we hold it, else the one that the rules select.
func (b *Broker) destination(ctx context.Context, in *state.Instance, req *osb.Request) (*backend, error) {
	if in.Held() {
		return b.placement(in)
	}
	be, _, err := b.choose(ctx, req)
	// With nothing to choose between, observe leaves every refusal to the upstream.
	if only := b.backends[0]; err != nil && len(b.backends) == 1 && len(only.cfg.Match) == 0 &&
		only.knownTerms(req.Object.Text("service_id"), req.Object.Text("plan_id")).Policy.Observe {
		return only, nil
	}
	return be, err
}
