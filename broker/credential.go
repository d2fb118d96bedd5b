package broker

import (
	"context"
	"net/http"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

func (b *Broker) loadBinding(ctx context.Context, req *osb.Request) (*state.BindView, error) {
	return b.svc.store.LoadBindView(ctx, store.BindQuery{Instance: b.key(req.InstanceID), BindingID: req.BindingID})
}

// loadCredential returns a nil credential if there is none of that ID.
func (b *Broker) loadCredential(ctx context.Context, instanceID, id string) (*state.Instance, *state.Credential, error) {
	view, err := b.svc.store.LoadBindView(ctx, store.BindQuery{Instance: b.key(instanceID), CredentialID: id})
	if err != nil {
		return nil, nil, err
	}
	return view.Instance, view.Credential(id), nil
}

// settleCredential insists on recording the outcome of a call that was made
// under the credential's lease, and reports whether write has committed. If
// the lease has been lost it calls fenced, where given, with what is there now.
func (b *Broker) settleCredential(ctx context.Context, in *state.Instance, leased *state.Credential,
	write func(ctx context.Context, c *state.Credential, late bool) error,
	fenced func(ctx context.Context, now *state.Credential) error,
) bool {
	first, held := *leased, true
	c, id, lease := &first, leased.ID, leased.LeaseUntil
	committed := b.svc.insist(ctx, func(ctx context.Context, late bool) (err error) {
		current := c
		c = nil
		if current == nil {
			if _, current, err = b.loadCredential(ctx, in.ID, id); err != nil {
				return err
			}
		}
		if current != nil && current.LeaseUntil.Equal(lease) {
			return write(ctx, current, late)
		}
		if !late {
			held = false
		}
		if fenced == nil {
			return nil
		}
		return fenced(ctx, current)
	})
	return committed && held
}

// orphan takes a credential's bindings away and has it unbound in the
// background. End, if given, is what their platforms hear when they poll.
func (b *Broker) orphan(ctx context.Context, c *state.Credential, clock state.Clock, mayLand bool, end []byte) error {
	c.Enter(state.Orphaned, clock.Now())
	if mayLand {
		c.LateUntil = clock.Now().Add(state.LateWindow)
	}
	defer b.svc.work.wake()
	return b.svc.store.ReleaseCredential(ctx, c, store.Release{End: end, Operations: state.Failed})
}

// about makes a call of our own about a credential.
func about(in *state.Instance, c *state.Credential, method, suffix string, query ...string) *osb.Request {
	return c.Origin.Request(method, osb.BindingPath(in.ID, c.ID)+suffix, append(query, "service_id", c.ServiceID, "plan_id", c.PlanID)...)
}

// secret answers a binding with its credential's stored answer.
func (b *Broker) secret(ctx context.Context, in *state.Instance, c *state.Credential) (*osb.Answer, error) {
	if c.Answer != nil {
		return osb.Verbatim(http.StatusOK, c.Answer), nil
	}
	// The backup that the database was restored from caught the credential being made.
	be, err := b.placement(in)
	if err != nil {
		return nil, err
	}
	r := be.ask(ctx, about(in, c, http.MethodGet, ""))
	return r.answer, r.err
}

func noBinding() error { return osb.Errorf(http.StatusNotFound, "There is no such binding.") }

// FetchBinding answers the GET of a binding.
func (b *Broker) FetchBinding(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	view, err := b.loadBinding(ctx, req)
	if err != nil {
		return nil, err
	}
	switch c := view.Bound(); {
	case c != nil && (c.State == state.Live || c.State == state.Retired):
		return b.secret(ctx, view.Instance, c)
	case c != nil:
		return nil, osb.Errorf(http.StatusNotFound, "The binding is being made or removed. Poll its last_operation.")
	case view.Binding != nil, view.Credential(req.BindingID) != nil:
		return nil, noBinding()
	}
	be, err := b.home(ctx, view.Instance, req)
	if err != nil {
		return nil, err
	}
	r := be.call(ctx, req)
	return r.answer, r.err
}
