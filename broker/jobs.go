package broker

import (
	"context"
	"errors"
	"time"

	"osbproxy/internal/state"
	"osbproxy/store"
)

// errCrowded leaves a job to come up again when its claim runs out.
var errCrowded = errors.New("the upstream has too many background calls under way")

// crowdedPatience is how long a job waits for its turn at an upstream.
const crowdedPatience = 2 * time.Second

// inTurn runs a job's calls, within its upstream's share of the jobs.
func (b *Broker) inTurn(ctx context.Context, in *state.Instance, calls func() error) error {
	be, err := b.placement(in)
	if err != nil || be.cfg.Paused {
		return errCrowded
	}
	select {
	case be.turns <- struct{}{}:
		defer func() { <-be.turns }()
		return calls()
	case <-time.After(crowdedPatience):
	case <-ctx.Done():
	}
	return errCrowded
}

// tendOperation does what is due for an operation: account for a crash, follow it, or read it back.
func (b *Broker) tendOperation(ctx context.Context, job store.Job) error {
	in, err := b.loadInstance(ctx, job.Instance.ID)
	if err != nil {
		return err
	}
	var due time.Time
	switch id := job.Operation; {
	case in.Call != nil && in.Call.Operation == id:
		if in.Expired() {
			return b.svc.store.SaveInstance(ctx, in, in.Expire())
		}
		due = in.Call.LeaseUntil
	case awaiting(in, id):
		if due = in.Pending.Async.NextPoll; !in.Clock.Now().Before(due) {
			return b.inTurn(ctx, in, func() error { return b.follow(ctx, in, false) })
		}
	case in.ReadBack != nil && in.ReadBack.Operation == id:
		return b.inTurn(ctx, in, func() error { return b.readBack(ctx, in) })
	}
	return b.svc.store.ScheduleOperation(ctx, in, job.Operation, due)
}

// tendCredential does what is due for a credential.
func (b *Broker) tendCredential(ctx context.Context, job store.Job) error {
	in, c, err := b.loadCredential(ctx, job.Instance.ID, job.CredentialID)
	if err != nil || c == nil {
		return err
	}
	switch now := in.Clock.Now(); {
	case c.Leased(now):
		c.Due = c.LeaseUntil
	case c.Async != nil && now.Before(c.Async.NextPoll):
		c.Due = c.Async.NextPoll
	case c.State == state.Orphaned:
		return b.inTurn(ctx, in, func() error {
			_, err := b.unbindOrphan(ctx, in, c)
			return err
		})
	case c.Async != nil:
		return b.inTurn(ctx, in, func() error {
			_, err := b.advance(ctx, in, c)
			return err
		})
	case c.State == state.Creating:
		return b.orphan(ctx, c, in.Clock, true, nil)
	case c.State == state.Live && c.Expired(now):
		return b.retire(ctx, c)
	case c.State == state.Live:
		c.Due = c.RenewAt
	default:
		// A credential left revoking waits for its platform to unbind again.
		c.Due = time.Time{}
	}
	return b.svc.store.SaveCredential(ctx, c)
}
