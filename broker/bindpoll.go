package broker

import (
	"context"
	"errors"
	"net/http"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// fetchTries is how often an upstream may refuse the secret of a bind that it has reported done.
const fetchTries = 3

// PollBinding answers last_operation for a binding.
func (b *Broker) PollBinding(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	advanced := false
	return retry(ctx, func() (*osb.Answer, error) {
		view, err := b.loadBinding(ctx, req)
		if err != nil {
			return nil, err
		}
		in, c := view.Instance, view.Bound()
		switch {
		case c == nil && view.Binding != nil:
			return osb.Replay(http.StatusOK, view.Binding.End), nil
		case c == nil && (view.Credential(req.BindingID) != nil || in.Deprovisioned()):
			return osb.NewAnswer(http.StatusGone, osb.Object{}), nil
		case c == nil:
			return b.pollPlain(ctx, in, req)
		case c.Async != nil && !advanced:
			answer, err := b.advance(ctx, in, c)
			if err == nil && answer.State(false) == osb.Succeeded && c.State == state.Creating && c.Name == "" {
				// An answer that turns out to be tied to one app is only its maker's.
				advanced = true
				return nil, errAgain
			}
			return answer, err
		case c.State == state.Live, c.State == state.Retired:
			return osb.Progress(osb.Succeeded, ""), nil
		case c.State == state.Creating, c.Async != nil, c.Leased(in.Clock.Now()):
			return osb.Progress(osb.InProgress, ""), nil
		case c.Failure != nil:
			return osb.Replay(http.StatusOK, c.Failure), nil
		}
		return osb.Progress(osb.Failed, "The upstream did not confirm the unbind. Unbind again."), nil
	})
}

// advance polls a credential's asynchronous bind or unbind, records what it
// learns, and returns the answer for a platform's poll. Only one replica asks
// at a time, because a broker may tell the end, or the secret, only once.
func (b *Broker) advance(ctx context.Context, in *state.Instance, c *state.Credential) (*osb.Answer, error) {
	inProgress := osb.Progress(osb.InProgress, "")
	be, err := b.placement(in)
	if err != nil || c.Leased(in.Clock.Now()) {
		return inProgress, err
	}
	ctx = context.WithoutCancel(ctx)
	c.Lease(in.Clock.Now(), 2*ownCallTimeout+leaseMargin)
	if err := b.svc.store.SaveCredential(ctx, c); errors.Is(err, store.ErrConflict) {
		return inProgress, nil
	} else if err != nil {
		return nil, err
	}

	r := reply{answer: osb.Progress(osb.Succeeded, "")}
	if !c.Made {
		r = be.ask(ctx, about(in, c, http.MethodGet, "/last_operation", "operation", c.Async.Token()))
	}
	p := progress{b, in, r}
	step := p.unbinding
	if c.State == state.Creating {
		step = p.binding(ctx, be, c)
	}
	var answer *osb.Answer
	if !b.settleCredential(ctx, in, c, func(ctx context.Context, c *state.Credential, late bool) error {
		told, err := step(ctx, c)
		if !late {
			answer = told
		}
		return err
	}, nil) {
		return inProgress, nil
	}
	if answer == nil {
		return r.answer, r.err
	}
	return answer, nil
}

// progress is the reply to one poll of a credential.
type progress struct {
	*Broker
	in *state.Instance
	reply
}

// step records what a poll has shown, and returns our own answer if the upstream's won't do.
type step func(context.Context, *state.Credential) (*osb.Answer, error)

// goOn leaves the operation pending.
func (p progress) goOn(ctx context.Context, c *state.Credential) error {
	c.Async.Postpone(p.in.Clock.Now(), p.retryAfter())
	c.Await(c.Async)
	return p.svc.store.SaveCredential(ctx, c)
}

func (p progress) overdue(c *state.Credential) bool {
	return !p.in.Clock.Now().Before(c.Async.Deadline)
}

// binding fetches the secret of a bind that has succeeded, and returns the step that records it.
func (p progress) binding(ctx context.Context, be *backend, c *state.Credential) step {
	told := p.state(false)
	var fetched reply
	// An upstream that disowns the operation may have told its end to a replica that then died.
	if told == osb.Succeeded || p.disowned() {
		fetched = be.ask(ctx, about(p.in, c, http.MethodGet, ""))
	}
	var body osb.Object
	if fetched.status == http.StatusOK && fetched.err == nil {
		body = fetched.answer.Object
	}

	return func(ctx context.Context, c *state.Credential) (*osb.Answer, error) {
		fail := func(end *osb.Answer, mayLand bool) (*osb.Answer, error) {
			return end, p.orphan(ctx, c, p.in.Clock, mayLand, end.Body)
		}
		switch {
		case told == osb.Failed:
			return fail(p.answer, false)
		case isTied(body):
			return p.tied(ctx, c, body)
		case body.Get("credentials") != nil:
			activate(c, body, p.in.Clock)
			answer := osb.Progress(osb.Succeeded, "")
			if told == osb.Succeeded {
				answer = p.answer
			}
			return answer, p.svc.store.SettleCredential(ctx, c, state.Succeeded)
		case p.overdue(c):
			return fail(osb.Progress(osb.Failed, "The bind did not end within the plan's maximum_polling_duration."), true)
		case p.disowned() && fetched.disowned() && p.in.Clock.Now().Sub(c.Async.Began) > state.LateWindow:
			// Nobody has the secret, so this is safe; waiting on would block the name for days.
			return fail(osb.Progress(osb.Failed, "The upstream knows neither the bind nor the binding any more. Bind again."), true)
		case told != osb.Succeeded:
			return nil, p.goOn(ctx, c)
		}
		if fetched.err == nil && (fetched.status < 500 || fetched.status == http.StatusNotImplemented) {
			c.Attempts++
		}
		if c.Attempts >= fetchTries {
			return fail(osb.Progress(osb.Failed, "The upstream made the binding but does not give its credentials to a GET, so it cannot be shared. Bind again, or bind without an alias."), false)
		}
		c.Made = true
		return osb.Progress(osb.InProgress, "Fetching the credentials."), p.goOn(ctx, c)
	}
}

// tied ends an asynchronous bind whose answer is good for one app only.
func (p progress) tied(ctx context.Context, c *state.Credential, body osb.Object) (*osb.Answer, error) {
	end := osb.Progress(osb.Failed, tiedToOneApp)
	maker, err := p.svc.store.LoadBindView(ctx, store.BindQuery{Instance: c.Instance, BindingID: c.Maker})
	if err != nil {
		return nil, err
	}
	if c.Name != "" || maker.Bound() == nil || maker.Bound().ID != c.ID {
		return end, p.orphan(ctx, c, p.in.Clock, false, end.Body)
	}
	activate(c, body, p.in.Clock)
	others := osb.Progress(osb.Failed, "This plan's bindings are tied to one app, and another app's bind came first. Bind again.")
	return osb.Progress(osb.Succeeded, ""), p.svc.store.ReleaseCredential(ctx, c, store.Release{Keep: c.Maker, End: others.Body, Operations: state.Failed})
}

// unbinding is the step for the last unbind of a credential.
func (p progress) unbinding(ctx context.Context, c *state.Credential) (*osb.Answer, error) {
	var failure *osb.Answer
	switch told := p.state(true); {
	case told == osb.Succeeded:
		end := osb.Progress(osb.Succeeded, "")
		return nil, p.svc.store.ReleaseCredential(ctx, c, store.Release{End: end.Body, Operations: state.Succeeded})
	case told == osb.Failed:
		failure = p.answer
	case p.overdue(c):
		failure = osb.Progress(osb.Failed, "The unbind did not end within the plan's maximum_polling_duration. Unbind again.")
	case p.disowned():
		// Not a success; but the platform's next unbind must get through to the upstream.
		c.Enter(state.Revoking, p.in.Clock.Now())
		return nil, p.svc.store.SettleCredential(ctx, c, state.Uncertain)
	default:
		return nil, p.goOn(ctx, c)
	}
	// A failed unbind may have revoked some of it, so it never goes back into service.
	c.Enter(state.Revoking, p.in.Clock.Now())
	c.Failure = failure.Body
	return failure, p.svc.store.SettleCredential(ctx, c, state.Failed)
}
