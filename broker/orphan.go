package broker

import (
	"context"
	"net/http"
	"time"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

const maxOrphanPause = 5 * time.Minute

// unbindOrphan makes one try at removing an orphaned credential, and returns the upstream's status.
func (b *Broker) unbindOrphan(ctx context.Context, in *state.Instance, c *state.Credential) (int, error) {
	be, err := b.placement(in)
	if err != nil {
		return 0, err
	}
	began := in.Clock.Now()
	c.Lease(began, be.lease())
	if err := b.svc.store.SaveCredential(ctx, c); err != nil {
		return 0, err
	}

	var (
		r    reply
		gone bool
	)
	if c.Async != nil {
		began = c.Async.Began
		r = be.ask(ctx, about(in, c, http.MethodGet, "/last_operation", "operation", c.Async.Token()))
		gone = r.state(true) == osb.Succeeded
	} else {
		r = be.callLeased(ctx, about(in, c, http.MethodDelete, "", "accepts_incomplete", "true"), be.lease())
		gone = r.outcome(true).Result == state.Done
	}

	b.settleCredential(ctx, in, c, func(ctx context.Context, c *state.Credential, _ bool) error {
		now, attempts := in.Clock.Now(), c.Attempts
		switch {
		case gone && !began.Before(c.LateUntil):
			return b.svc.store.DropOrphan(ctx, c)
		case gone:
			// The bind that got no answer may land after this unbind.
			c.Enter(state.Orphaned, c.LateUntil)
		case c.Async == nil && r.outcome(true).Result == state.Accepted:
			c.Await(state.NewAsync(r.answer, c.Origin, now, be.knownTerms(c.ServiceID, c.PlanID).plan.MaxPolling))
		case c.Async != nil && r.state(true) == osb.InProgress && now.Before(c.Async.Deadline):
			async := *c.Async
			async.Postpone(now, r.retryAfter())
			c.Await(&async)
		default:
			pause := min(time.Second<<min(attempts, 10), maxOrphanPause)
			c.Enter(state.Orphaned, now.Add(max(pause, min(r.retryAfter(), time.Hour))))
			c.Attempts = attempts + 1
		}
		return b.svc.store.SaveCredential(ctx, c)
	}, nil)
	return r.status, nil
}
