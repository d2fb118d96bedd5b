package broker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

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
		return nil, osb.Unavailable("The request was cancelled.")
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
	if _, ok := errors.AsType[*osb.Error](refusal); ok {
		d.entry.State, d.entry.Facts.Refusal, d.entry.Facts.Observed, d.entry.Detail.Forwarded = state.Refused, refusal.Error(), false, nil
		d.record(ctx, d.entry, d.view.Instance.Clock)
	}
	return refusal
}

// look reads the view again if it was read for other keys than the wish has.
func (d *binder) look(ctx context.Context) error {
	if bytes.Equal(d.query.Slot, d.wish.slot) && d.query.CredentialID == d.wish.id {
		return nil
	}
	d.query.Slot, d.query.CredentialID = d.wish.slot, d.wish.id
	view, err := d.svc.store.LoadBindView(ctx, d.query)
	if err != nil {
		return err
	}
	if view.Binding != nil || view.Instance.Version != d.view.Instance.Version {
		return errAgain
	}
	d.view = view
	return nil
}

// holders returns the credentials in a slot that take new bindings, or are about to.
func (d *binder) holders(slot []byte) []*state.Credential {
	var found []*state.Credential
	for _, c := range d.view.Credentials {
		if bytes.Equal(c.Slot, slot) && (c.State == state.Live || c.State == state.Creating) {
			found = append(found, c)
		}
	}
	return found
}

// pick returns the credential to join, or nil if one is to be made.
func (d *binder) pick() (*state.Credential, error) {
	w, policy := d.wish, d.terms.Policy.Aliases
	if w.id != "" {
		c := d.view.Credential(w.id)
		switch {
		case c == nil, c.Name == "", c.Scope != w.scope, w.name != "" && c.Name != w.name:
			return nil, osb.BadRequest("%s is unknown, or belongs to another name, space or instance. Use the metadata.keyID of a binding of this instance, or leave it out.", policy.IDKey)
		case c.State != state.Live && c.State != state.Creating:
			return nil, osb.BadRequest("The credential that %s names is %s, and takes no new bindings. Leave %[1]s out to get the current one.", policy.IDKey, c.State)
		}
		return c, nil
	}
	holders := d.holders(w.slot)
	switch {
	case len(holders) == 1:
		return holders[0], nil
	case len(holders) > 1:
		ids := make([]string, len(holders))
		for i, c := range holders {
			ids[i] = c.ID
		}
		return nil, osb.BadRequest("%d credentials have this %s: %s. Pick one with %s.", len(ids), policy.NameKey, strings.Join(ids, ", "), policy.IDKey)
	case policy.RejectMissing && w.name != "" && !w.rotating:
		return nil, osb.BadRequest("No credential of this instance has this %s, and the proxy is set to make none. Check the name, or ask its operator to add it.", policy.NameKey)
	}
	return nil, nil
}

// join adds the binding to a credential without calling the upstream.
func (d *binder) join(ctx context.Context, c *state.Credential) (*osb.Answer, error) {
	clock := d.view.Instance.Clock
	if err := d.awaitCreation(ctx, c, clock); err != nil {
		return nil, err
	}
	if c.State == state.Live && c.Expired(clock.Now()) {
		return nil, cmp.Or(d.retire(ctx, c), errAgain)
	}
	_, warnings, err := d.validated(ctx, false)
	if err != nil {
		return nil, err
	}
	if !d.wish.accepts(c) {
		return nil, d.refuse(ctx, osb.BadRequest("The parameters differ from those that the shared credential was made with. Leave them out to share it as it is, or use another %s.", d.terms.Policy.Aliases.NameKey))
	}

	answer := osb.Verbatim(http.StatusCreated, c.Answer)
	d.entry.State, d.entry.CredentialID = state.Succeeded, c.ID
	if c.State == state.Creating {
		if answer, err = stillAccepted(c, d.req); err != nil {
			return nil, err
		}
		d.entry.State = state.Pending
	}
	// The secret leaves only once the binding that keeps it alive is committed.
	if err := d.svc.store.JoinCredential(context.WithoutCancel(ctx), c, d.binding(), d.entry, clock); err != nil {
		return nil, err
	}
	d.count(d.entry)
	answer.Warnings = warnings
	return answer, nil
}

func (d *binder) binding() *state.Binding {
	in := d.view.Instance
	return &state.Binding{Instance: in.Key, ID: d.req.BindingID, Life: d.entry.ID, Digest: bindDigest(in, d.req)}
}

func stillAccepted(c *state.Credential, req *osb.Request) (*osb.Answer, error) {
	if !req.AcceptsIncomplete() {
		return nil, osb.AsyncRequired()
	}
	return osb.Replay(http.StatusAccepted, c.Async.Answer), nil
}

// repeat answers a bind for a binding that we hold.
func (d *binder) repeat(ctx context.Context, c *state.Credential) (*osb.Answer, error) {
	in, held := d.view.Instance, d.view.Binding
	same := bytes.Equal(held.Digest, bindDigest(in, d.req))
	if held.Digest == nil {
		// We never saw the request that made a named binding, only what it was made with.
		asked := wish{parameters: d.req.Parameters()}
		same = len(c.Parameters) == 0 || asked.accepts(c)
		if be := d.backendByID(in.Upstream); !same && be != nil {
			asked.parameters = params.Convert(asked.parameters, be.knownTerms(c.ServiceID, c.PlanID).Bind)
			same = asked.accepts(c)
		}
	}
	if !same {
		return nil, osb.Errorf(http.StatusConflict, "A binding of this ID exists with other attributes. Unbind it first, or bind under another ID.")
	}
	if err := d.awaitCreation(ctx, c, in.Clock); err != nil {
		return nil, err
	}
	switch c.State {
	case state.Revoking:
		return nil, osb.Busy("This binding is being unbound. Repeat the unbind until it succeeds, then bind again.")
	case state.Creating:
		// Some platforms repeat the bind rather than poll.
		accepted, refusal := stillAccepted(c, d.req)
		progress, err := d.advance(ctx, in, c)
		if err != nil || !ended(progress.State(false)) {
			return accepted, refusal
		}
		if progress.State(false) == osb.Failed {
			return nil, osb.BadRequest("The binding could not be made. %s", progress.Object.Text("description"))
		}
		return nil, errAgain
	}
	return d.secret(ctx, in, c)
}
