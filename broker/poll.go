package broker

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// settleGrace is how long a poll waits for a call's outcome to be recorded.
// The platform may have had its 202 while the database was away.
const settleGrace = 2 * time.Second

// Poll answers last_operation for an instance, and records an end that it sees.
func (b *Broker) Poll(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	in, err := b.loadUntil(ctx, req.InstanceID, settleGrace, func(in *state.Instance) bool { return in.Call == nil || in.Expired() })
	if err != nil {
		return nil, err
	}
	token := req.Query("operation")
	if end := in.Ended(token); end != nil && in.Call == nil {
		return replayEnd(end), nil
	}
	be, err := b.home(ctx, in, req)
	if err != nil {
		return nil, err
	}

	// This answer may be the only one to tell the end, so a hang-up must not lose it.
	r := be.call(context.WithoutCancel(ctx), req)
	switch {
	case in.Awaits(token):
		return b.heard(ctx, in, token, r)
	case in.MayAwait(token) && ended(r.state(in.Pending.Kind == state.Deprovision)):
		// The answer may be about an older operation, so we ask about ours by its token.
		if err := b.follow(ctx, in, false); err != nil && !errors.Is(err, store.ErrConflict) {
			return nil, err
		}
	case in.MaybeGone && r.status == http.StatusGone:
		life := in.Life
		b.amend(ctx, in.ID, in, func(in *state.Instance) (state.Change, bool) {
			if in.Life != life || !in.MaybeGone || in.Call != nil || in.Pending != nil {
				return state.Change{}, false
			}
			return in.Vanish(), true
		})
	}
	return r.answer, r.err
}

func ended(progress string) bool { return progress == osb.Succeeded || progress == osb.Failed }

func replayEnd(end *state.End) *osb.Answer {
	return osb.Replay(end.Status, end.Body).Describe(end.Warnings)
}

// loadUntil loads an instance until it is as wanted, or the time is up.
func (b *Broker) loadUntil(ctx context.Context, id string, limit time.Duration, wanted func(*state.Instance) bool) (*state.Instance, error) {
	for deadline := time.Now().Add(limit); ; {
		in, err := b.loadInstance(ctx, id)
		if err != nil || wanted(in) || time.Now().After(deadline) || !sleep(ctx, 50*time.Millisecond) {
			return in, err
		}
	}
}

// heard takes in the reply to a platform's poll of the pending operation.
func (b *Broker) heard(ctx context.Context, in *state.Instance, token string, r reply) (*osb.Answer, error) {
	p := in.Pending
	progress := r.state(p.Kind == state.Deprovision)
	if ended(progress) {
		b.amendPending(ctx, in, func(in *state.Instance) state.Change { return in.Finish(r.answer) })
		return r.answer.Describe(p.Warnings), nil
	}
	postponed := p.Async.Postpone(in.Clock.Now(), r.retryAfter())
	if postponed || p.Async.Disowned != r.disowned() {
		p.Async.Disowned = r.disowned()
		// If this is lost, the next poll makes up for it.
		_ = b.svc.store.SaveInstance(ctx, in, in.Reschedule())
	}
	if progress == osb.InProgress {
		return r.answer.Describe(p.Warnings), nil
	}

	// A poll of our own may just have been told the end, once and for all.
	latest, err := b.loadUntil(ctx, in.ID, patience, func(in *state.Instance) bool {
		return !awaiting(in, p.Operation) || !in.Clock.Now().Before(in.Pending.Async.AskingUntil)
	})
	if err == nil {
		if end := latest.Ended(token); end != nil {
			return replayEnd(end), nil
		}
	}
	return r.answer, r.err
}

func awaiting(in *state.Instance, operation uuid.UUID) bool {
	return in.Pending != nil && in.Pending.Operation == operation
}

// amendPending changes the instance if the same operation is still pending under the same token.
func (b *Broker) amendPending(ctx context.Context, in *state.Instance, edit func(*state.Instance) state.Change) {
	operation, token := in.Pending.Operation, in.Pending.Async.Token()
	b.amend(ctx, in.ID, in, func(in *state.Instance) (state.Change, bool) {
		if !awaiting(in, operation) || !in.Awaits(token) {
			return state.Change{}, false
		}
		return edit(in), true
	})
}

// followThenRetry asks about the operation that is in a request's way, and has the request decided again.
func (b *Broker) followThenRetry(ctx context.Context, in *state.Instance) error {
	err := b.follow(ctx, in, true)
	for tries := 0; errors.Is(err, store.ErrConflict) && tries < 3; tries++ {
		if in, err = b.loadInstance(ctx, in.ID); err == nil && in.Pending != nil {
			err = b.follow(ctx, in, true)
		}
	}
	return cmp.Or(err, errAgain)
}

// follow asks the upstream about the pending operation and records the answer.
// If a request is blocked, an operation that the upstream disowns is given up;
// otherwise only its deadline ends it, since a router's 404 looks the same.
func (b *Broker) follow(ctx context.Context, in *state.Instance, blocked bool) error {
	be, err := b.placement(in)
	if err != nil {
		return err
	}
	p := in.Pending
	p.Async.AskingUntil = in.Clock.Now().Add(ownCallTimeout + time.Second)
	if err := b.svc.store.SaveInstance(ctx, in, state.Change{}); err != nil {
		return err
	}
	r := be.ask(ctx, p.Async.Origin.Request(http.MethodGet, osb.InstancePath(in.ID)+"/last_operation",
		"service_id", in.ServiceID, "plan_id", in.PlanID(), "operation", p.Async.Token()))

	b.amendPending(ctx, in, func(in *state.Instance) state.Change {
		a, now := in.Pending.Async, in.Clock.Now()
		switch {
		case ended(r.state(in.Pending.Kind == state.Deprovision)):
			return in.Finish(r.answer)
		case !now.Before(a.Deadline):
			return in.GiveUp("The operation did not end within the plan's maximum_polling_duration.")
		case blocked && r.disowned():
			return in.GiveUp("The upstream no longer knows the operation.")
		}
		a.AskingUntil, a.Disowned = time.Time{}, r.disowned()
		a.Postpone(now, r.retryAfter())
		return in.Reschedule()
	})
	return nil
}
