package broker

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// Unbind removes a binding, and its shared credential with the last one.
func (b *Broker) Unbind(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	return retry(ctx, func() (*osb.Answer, error) {
		view, err := b.loadBinding(ctx, req)
		if err != nil {
			return nil, err
		}
		in := view.Instance
		entry := newEntry(in, req, state.Unbind, cmp.Or(req.Query("plan_id"), in.PlanID()))
		switch {
		case view.Bound() != nil:
			return b.leave(ctx, in, view.Bound(), req, entry)
		case view.Binding != nil:
			if err := b.svc.store.DropEndedBinding(ctx, view.Binding); err != nil {
				return nil, err
			}
			return osb.NewAnswer(http.StatusGone, osb.Object{}), nil
		case view.Credential(req.BindingID) != nil, in.Deprovisioned():
			// Forwarded, the first would revoke the credential under its other bindings.
			return osb.NewAnswer(http.StatusGone, osb.Object{}), nil
		}
		be, err := b.home(ctx, in, req)
		if err != nil {
			return nil, err
		}
		return b.forwardPlain(ctx, in, be, req, entry)
	})
}

// leave takes a binding off its credential.
func (b *Broker) leave(ctx context.Context, in *state.Instance, c *state.Credential, req *osb.Request, entry *state.Operation) (*osb.Answer, error) {
	if err := b.awaitCreation(ctx, c, in.Clock); err != nil {
		return nil, err
	}
	if c.State == state.Revoking && c.Async != nil {
		// Some platforms repeat the unbind rather than poll.
		accepted, refusal := stillAccepted(c, req)
		if progress, err := b.advance(ctx, in, c); err == nil && ended(progress.State(true)) {
			return nil, errAgain
		}
		return accepted, refusal
	}
	if c.State == state.Revoking && c.Leased(in.Clock.Now()) {
		return nil, errWait
	}
	be, err := b.placement(in)
	if err != nil {
		return nil, err
	}

	ctx = context.WithoutCancel(ctx)
	was, began := c.State, in.Clock.Now()
	err = b.svc.store.LeaveCredential(ctx, c, req.BindingID, func(c *state.Credential) {
		switch {
		case c.Pinned:
		case c.State == state.Creating:
			c.Enter(state.Orphaned, began)
			c.LateUntil = began.Add(state.LateWindow)
		default:
			c.Enter(state.Revoking, began)
			c.Lease(began, be.lease())
		}
	})
	if err != nil {
		return nil, err
	}
	entry.CredentialID = c.ID
	if c.State != state.Revoking {
		b.recordOutcome(ctx, entry, state.Outcome{Result: state.Done}, in.Clock)
		return osb.NewAnswer(http.StatusOK, osb.Object{}), nil
	}
	return b.revoke(ctx, in, be, c, revocation{req, entry, was, began})
}

// revocation is the last unbind of a credential.
type revocation struct {
	request *osb.Request
	entry   *state.Operation
	// was is the credential's state before, and began when it left that.
	was   state.CredentialState
	began time.Time
}

// revoke unbinds a credential that is marked as revoking.
func (b *Broker) revoke(ctx context.Context, in *state.Instance, be *backend, c *state.Credential, rv revocation) (*osb.Answer, error) {
	out := rv.request.ForBinding(c.ID)
	if out.Query("service_id") == "" && out.Query("plan_id") == "" {
		out.RawQuery = strings.Trim(out.RawQuery+"&"+about(in, c, "", "").RawQuery, "&")
	}
	r := be.callLeased(ctx, out, c.LeaseUntil.Sub(in.Clock.Now()))
	o := r.outcome(true)
	b.recordOutcome(ctx, rv.entry, o, in.Clock)

	settled := b.settleCredential(ctx, in, c, func(ctx context.Context, c *state.Credential, _ bool) error {
		now := in.Clock.Now()
		switch {
		case o.Result == state.Done:
			return b.svc.store.ReleaseCredential(ctx, c, store.Release{Operations: state.Succeeded})
		case o.Result == state.Accepted:
			c.Origin = rv.request.Origin()
			c.Await(state.NewAsync(r.answer, c.Origin, now, be.knownTerms(c.ServiceID, c.PlanID).plan.MaxPolling))
		case o.Result == state.NoEffect && o.Status != http.StatusNotFound && rv.was != state.Revoking:
			// A 404 is no proof: some brokers say that of a binding that is gone.
			c.Enter(rv.was, now)
			return b.svc.store.ReinstateCredential(ctx, c, rv.began)
		default:
			c.Enter(state.Revoking, now)
		}
		return b.svc.store.SaveCredential(ctx, c)
	}, nil)

	switch {
	case o.Result == state.Accepted && !settled:
		// A poll would find no operation to ask about.
		return nil, osb.Unavailable("The upstream accepted the unbind, but that could not be recorded. Try again.")
	case o.Result == state.Done && !settled:
		// If this replica died now, only the platform's retry would remove the binding.
		return nil, osb.Unavailable("The upstream carried the unbind out, but that could not be recorded. Try again.")
	case r.status == http.StatusGone:
		return osb.NewAnswer(http.StatusOK, osb.Object{}), nil
	}
	return r.answer, r.err
}
