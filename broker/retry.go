package broker

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
	"osbproxy/store"
)

const (
	// patience is how long a request waits for a call in flight.
	patience = 10 * time.Second
	// insistFor is how long we try to record an outcome. By then the lease has
	// long ended, and has been accounted for as a call without an answer.
	insistFor = 15 * time.Minute
)

var (
	// errWait says that somebody else's call is in flight.
	errWait = errors.New("a call is in flight")
	// errAgain says that the attempt has changed what it was decided on.
	errAgain = store.ErrConflict
)

// retry runs an attempt, which reads, decides and writes, until it neither
// meets a call in flight nor loses a race. An attempt that has made a mutating
// call must return neither errWait nor a conflict.
func retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	var (
		none     T
		deadline time.Time
	)
	for pause, races := 2*time.Millisecond, 0; ; {
		result, err := attempt()
		waiting := errors.Is(err, errWait)
		if !waiting && !errors.Is(err, store.ErrConflict) {
			return result, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(patience)
		}
		if races++; !waiting && races <= 4 {
			continue
		}
		if !time.Now().Before(deadline) || !sleep(ctx, pause/2+rand.N(pause)) {
			return none, osb.Busy("Another operation on this instance or credential is in progress. Try again when it has ended.")
		}
		pause = min(2*pause, 100*time.Millisecond)
	}
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// insist records something that has already happened at an upstream, and
// reports whether that is committed. If the database is away it goes on trying
// in the background, so that the platform gets its answer meanwhile.
func (s *Service) insist(ctx context.Context, write func(ctx context.Context, late bool) error) bool {
	ctx = context.WithoutCancel(ctx)
	attempt := func(ctx context.Context, late bool) error {
		_, err := retry(ctx, func() (struct{}, error) { return struct{}{}, write(ctx, late) })
		return err
	}
	err := attempt(ctx, false)
	if err == nil {
		return true
	}
	s.log.WarnContext(ctx, "cannot record an outcome; trying again in the background", "error", err)
	s.work.spawn(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, insistFor)
		defer cancel()
		for pause := 20 * time.Millisecond; sleep(ctx, pause) && attempt(ctx, true) != nil; {
			pause = min(2*pause, 500*time.Millisecond)
		}
	})
	return false
}

// amend insists on a change to an instance. Edit sees the instance as it then
// is, and declines if what it is about is no longer there. A copy that was
// just read may be given as in, to save a read; the caller must not use it afterwards.
func (b *Broker) amend(ctx context.Context, id string, in *state.Instance, edit func(*state.Instance) (state.Change, bool)) {
	b.svc.insist(ctx, func(ctx context.Context, _ bool) (err error) {
		current := in
		in = nil
		if current == nil {
			if current, err = b.loadInstance(ctx, id); err != nil {
				return err
			}
		}
		change, ok := edit(current)
		if !ok {
			return nil
		}
		return b.svc.store.SaveInstance(ctx, current, change)
	})
}
