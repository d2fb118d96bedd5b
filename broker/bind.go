package broker

import (
	"cmp"
	"context"
	"net/http"

	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// binder is one bind request, over all of its attempts.
type binder struct {
	*Broker
	req   *osb.Request
	query store.BindQuery

	// The rest belongs to the present attempt.
	view    *state.BindView
	backend *backend
	terms   terms
	wish    wish
	entry   *state.Operation
	checked params.Checked
}

// Bind makes a binding: on a shared credential where the request or the policy asks for that.
func (b *Broker) Bind(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	d := &binder{Broker: b, req: req, query: store.BindQuery{Instance: b.key(req.InstanceID), BindingID: req.BindingID}}
	// The keys that are ours depend on the instance's upstream and plan. A right guess saves a read.
	guess := b.backends[0].knownTerms(req.Object.Text("service_id"), req.Object.Text("plan_id"))
	if w, err := readWish(d.query.Instance, req, guess); err == nil {
		d.query.Slot, d.query.CredentialID = w.slot, w.id
	}
	return retry(ctx, func() (*osb.Answer, error) { return d.attempt(ctx) })
}

func (d *binder) attempt(ctx context.Context) (answer *osb.Answer, err error) {
	if d.view, err = d.svc.store.LoadBindView(ctx, d.query); err != nil {
		return nil, err
	}
	switch view := d.view; {
	case view.Bound() != nil:
		return d.repeat(ctx, view.Bound())
	case view.Credential(d.req.BindingID) != nil:
		return nil, osb.Errorf(http.StatusConflict, "This binding ID belongs to a shared credential. Bind under another ID.")
	case view.Binding != nil:
		return nil, cmp.Or(d.svc.store.DropEndedBinding(ctx, view.Binding), errAgain)
	}
	if err := d.prepare(ctx); err != nil {
		return nil, err
	}
	if !d.wish.shares() {
		return d.plain(ctx)
	}

	in := d.view.Instance
	switch {
	case in.Deprovisioned():
		return nil, osb.BadRequest("This instance has been deprovisioned. If it was made again without the proxy, the proxy's operator must import it.")
	case in.State() == state.Deprovisioning && !in.Expired():
		return nil, osb.Busy("The instance is being deprovisioned.")
	case in.Expired():
		// If that was a deprovision, it takes the credentials out of service.
		return nil, cmp.Or(d.svc.store.SaveInstance(ctx, in, in.Expire()), errAgain)
	}
	if err := d.look(ctx); err != nil {
		return nil, err
	}
	c, err := d.pick()
	switch {
	case err != nil:
		return nil, d.refuse(ctx, err)
	case ctx.Err() != nil:
		// The platform may have cleaned up already, and would never unbind what we add now.
		return nil, osb.Cancelled()
	case c == nil:
		return d.create(ctx)
	}
	return d.join(ctx, c)
}

// prepare finds the upstream and the plan, and works out what the request asks for.
func (d *binder) prepare(ctx context.Context) (err error) {
	in, req := d.view.Instance, d.req
	placed, upstream, life := in.Placed, in.Upstream, in.Life
	if d.backend, err = d.adopt(ctx, in, req); err != nil {
		return err
	}
	planID := cmp.Or(req.Object.Text("plan_id"), in.PlanID())
	if d.terms, err = d.backend.terms(ctx, cmp.Or(req.Object.Text("service_id"), in.ServiceID), planID); err != nil {
		return err
	}
	d.entry = newEntry(in, req, state.Bind, planID)
	if d.wish, err = readWish(in.Key, req, d.terms); err != nil {
		return err
	}
	if in.Version == 0 || in.Placed != placed || in.Upstream != upstream || in.Life != life {
		if err := d.svc.store.SaveInstance(ctx, in, state.Change{}); err != nil {
			return err
		}
	}

	requested := d.wish.request.Parameters()
	d.entry.Detail.Requested = req.Parameters()
	d.checked = params.Checked{}
	// A bind that only names a credential is validated if it comes to make one.
	if len(requested) > 0 {
		d.check(ctx)
	}
	d.wish.parameters = d.checked.Values
	if err := d.rotate(ctx); err != nil {
		return err
	}
	d.wish.automatic(in, d.terms)
	return nil
}

func (d *binder) check(ctx context.Context) {
	d.checked = d.backend.checked(ctx, &d.terms, func(t terms) params.Checked {
		return params.Check(d.wish.request.Parameters(), nil, t.Bind, t.Policy.Rules)
	})
}

// validated returns the request to forward, and the warnings for its sender.
func (d *binder) validated(ctx context.Context, forwarding bool) (*osb.Request, []string, error) {
	if d.checked.Validation == "" && forwarding && d.req.Object.Text("predecessor_binding_id") == "" {
		d.check(ctx)
	}
	observe := d.terms.Policy.Observe
	out, warnings := applyChecked(d.entry, d.wish.request, d.checked, observe)
	if !forwarding {
		d.entry.Detail.Forwarded = nil
	}
	if d.checked.Refusal != "" && !observe {
		return nil, nil, d.refuse(ctx, osb.BadRequest("%s", d.checked.Refusal))
	}
	return out, warnings, nil
}

// refuse records a refusal in the history and returns it.
func (d *binder) refuse(ctx context.Context, refusal error) error {
	d.entry.State, d.entry.Facts.Refusal, d.entry.Facts.Observed, d.entry.Detail.Forwarded = state.Refused, refusal.Error(), false, nil
	d.record(ctx, d.entry, d.view.Instance.Clock)
	return refusal
}
