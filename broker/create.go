package broker

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"github.com/google/uuid"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

const tiedToOneApp = "This plan's bindings are tied to one app (a route, volume, log drain or CredHub reference), so they cannot be shared. Bind without an alias."

// create makes the upstream binding for the first bind of a name.
func (d *binder) create(ctx context.Context) (*osb.Answer, error) {
	out, warnings, err := d.validated(ctx, true)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	in, w := d.view.Instance, d.wish
	c := &state.Credential{
		Instance: in.Key, ID: uuid.NewString(), Life: in.Clock.NewID(), State: state.Creating,
		Name: w.name, Scope: w.scope, Slot: w.slot, Own: true,
		Secret: state.Secret{
			ServiceID: cmp.Or(d.terms.plan.ServiceID, in.ServiceID), PlanID: d.terms.plan.ID,
			Origin: d.req.Origin(), Parameters: w.parameters, Maker: d.req.BindingID,
		},
	}
	c.Lease(in.Clock.Now(), d.backend.lease())
	if err := d.svc.store.CreateCredential(ctx, in, c, d.binding()); err != nil {
		return nil, err
	}

	r := d.backend.callLeased(ctx, out.ForBinding(c.ID), c.LeaseUntil.Sub(in.Clock.Now()))
	o := r.outcome(false)
	d.entry.CredentialID = c.ID
	d.placeAfterBind(ctx, in, o)
	answer, err := d.settleCreation(ctx, c, r, o)
	if err == nil {
		answer.Warnings = warnings
	}
	return answer, err
}

func (d *binder) settleCreation(ctx context.Context, c *state.Credential, r reply, o state.Outcome) (*osb.Answer, error) {
	in, entry := d.view.Instance, d.entry
	// The history shows what the platform is told. The write below may outlive
	// this request, and must go on seeing what the upstream said.
	told := o
	if o.Result == state.Accepted {
		// The entry must be there before any poll can end it.
		d.recordOutcome(ctx, entry, told, in.Clock)
	} else {
		defer func() { d.recordOutcome(ctx, entry, told, in.Clock) }()
	}
	tied := o.Result == state.Done && isTied(o.Body)

	var secret []byte
	settled := d.settleCredential(ctx, in, c, func(ctx context.Context, c *state.Credential, late bool) error {
		switch {
		case o.Result == state.NoEffect:
			return d.svc.store.ReleaseCredential(ctx, c, store.Release{Operations: state.Failed})
		case late, o.Result == state.InDoubt, o.Result == state.NoAnswer, tied && c.Name != "":
			// Late, the platform has been told of a failure, and nobody has the secret.
			return d.orphan(ctx, c, in.Clock, o.Result == state.NoAnswer || o.Result == state.Accepted, nil)
		case o.Result == state.Accepted:
			c.Await(state.NewAsync(r.answer, c.Origin, in.Clock.Now(), d.terms.plan.MaxPolling))
		default:
			secret = activate(c, o.Body, in.Clock)
		}
		return d.svc.store.SaveCredential(ctx, c)
	}, func(ctx context.Context, now *state.Credential) error {
		return d.reclaim(ctx, in, c, now, o)
	})

	switch {
	case o.Result != state.Done && o.Result != state.Accepted:
		return r.answer, r.err
	case tied && c.Name != "":
		told.Result, told.Reason = state.NoEffect, tiedToOneApp
		return nil, osb.BadRequest(tiedToOneApp)
	case !settled:
		told.Result, told.Reason = state.InDoubt, "The credential could not be recorded, so it was not handed out."
		return nil, osb.Unavailable("%s Try again.", told.Reason)
	case o.Result == state.Accepted:
		return r.answer, nil
	}
	answer := osb.Verbatim(http.StatusCreated, secret)
	answer.Header = r.answer.Header
	return answer, nil
}

// reclaim deals with a creation that has lost its lease: whatever it made, or
// may yet make, must be unbound even if a clean-up has already run.
func (b *Broker) reclaim(ctx context.Context, in *state.Instance, made, now *state.Credential, o state.Outcome) error {
	if o.Result == state.NoEffect || now != nil && now.State != state.Orphaned {
		return nil
	}
	c := cmp.Or(now, made)
	c.Enter(state.Orphaned, in.Clock.Now())
	if o.Result != state.Done {
		c.LateUntil = in.Clock.Now().Add(state.LateWindow)
	}
	if now != nil {
		return b.svc.store.SaveCredential(ctx, c)
	}
	latest, err := b.loadInstance(ctx, in.ID)
	if err != nil || latest.Version == 0 || latest.Rest == state.Gone {
		// The instance has taken its bindings with it.
		return err
	}
	// Even if the instance has been made again: the bind may have landed on the new one.
	return b.svc.store.AdoptOrphan(ctx, latest, c)
}

// activate puts a credential into service with the upstream's answer, and returns what its bindings get.
func activate(c *state.Credential, answer osb.Object, clock state.Clock) []byte {
	metadata := maps.Clone(answer.Map("metadata"))
	if metadata == nil {
		metadata = map[string]any{}
	}
	metadata["keyID"] = c.ID
	c.Answer, c.RenewAt = answer.With("metadata", metadata).Bytes(), renewal(answer)
	if isTied(answer) {
		c.Enter(state.Retired, clock.Now())
	} else {
		c.Enter(state.Live, clock.Now())
	}
	return c.Answer
}

// isTied reports whether a bind's answer is good for one app only.
func isTied(answer osb.Object) bool {
	mounts, _ := answer.Get("volume_mounts").([]any)
	return len(mounts) > 0 || answer.Text("route_service_url") != "" || answer.Text("syslog_drain_url") != "" ||
		answer.Map("credentials")["credhub-ref"] != nil
}

// awaitCreation returns errWait while the call that makes a credential is in
// flight. If its replica never reported back, it gives the credential up.
func (b *Broker) awaitCreation(ctx context.Context, c *state.Credential, clock state.Clock) error {
	switch {
	case c.State != state.Creating || c.Async != nil:
		return nil
	case c.Leased(clock.Now()):
		return errWait
	}
	return cmp.Or(b.orphan(ctx, c, clock, true, nil), errAgain)
}
