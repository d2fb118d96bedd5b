package broker

import (
	"context"
	"time"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// rotate turns a bind whose predecessor is on a shared credential into a bind
// of that credential's successor, and retires the credential.
func (d *binder) rotate(ctx context.Context) error {
	predecessorID := d.req.Object.Text("predecessor_binding_id")
	if predecessorID == "" {
		return nil
	}
	view, err := d.svc.store.LoadBindView(ctx, store.BindQuery{Instance: d.query.Instance, BindingID: predecessorID})
	if err != nil || view.Bound() == nil {
		return err
	}
	old, w := view.Bound(), &d.wish
	w.request = w.request.WithObject(w.request.Object.With("predecessor_binding_id", old.ID))
	switch {
	case !d.terms.Policy.Aliases.Enabled:
		return nil
	case old.State == state.Creating:
		return errWait
	case w.name != "" && w.name != old.Name, !w.accepts(old):
		return d.refuse(ctx, osb.BadRequest("A rotation keeps the name and parameters of its predecessor. Leave them out, or bind without predecessor_binding_id."))
	case old.State == state.Live:
		if err := d.retire(ctx, old); err != nil {
			return err
		}
	}

	*w = wish{name: old.Name, scope: old.Scope, slot: old.Slot, request: w.request, parameters: old.Parameters, rotating: true}
	if err := d.look(ctx); err != nil {
		return err
	}
	for _, c := range d.holders(old.Slot) {
		if !c.Own || !jsonval.Equal(map[string]any(c.Parameters), map[string]any(old.Parameters)) {
			// The name has gone to a credential that may grant something else,
			// so those who rotate share a successor that has no name.
			w.name, w.slot = "", slot(old.Instance, "successor", "", old.ID)
		}
	}
	return nil
}

// retire stops a credential from taking new bindings.
func (b *Broker) retire(ctx context.Context, c *state.Credential) error {
	c.Enter(state.Retired, time.Time{})
	return b.svc.store.SaveCredential(ctx, c)
}

// renewal returns when the broker wants a binding replaced, or the zero time.
func renewal(answer osb.Object) (at time.Time) {
	for _, name := range [...]string{"renew_before", "expires_at"} {
		t, err := time.Parse(time.RFC3339, answer.Text("metadata", name))
		// Brokers write "never" as the first or the last time that there is.
		if t = t.UTC(); err == nil && t.Year() > 1 && t.Year() < 9999 && (at.IsZero() || t.Before(at)) {
			at = t
		}
	}
	return at
}
