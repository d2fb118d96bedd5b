package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// exclusively runs attempt on an instance that has no call in flight.
func (b *Broker) exclusively(ctx context.Context, id string, attempt func(*state.Instance) (*osb.Answer, error)) (*osb.Answer, error) {
	return retry(ctx, func() (*osb.Answer, error) {
		in, err := b.loadInstance(ctx, id)
		switch {
		case err != nil:
			return nil, err
		case in.Expired():
			if err := b.svc.store.SaveInstance(ctx, in, in.Expire()); err != nil {
				return nil, err
			}
		case in.Call != nil:
			return nil, errWait
		}
		return attempt(in)
	})
}

// call is a provision, update or deprovision that is ready to be sent.
type call struct {
	backend *backend
	terms   terms
	request *osb.Request
	intent  *state.Intent
	entry   *state.Operation
	// digest recognizes a repeat of an update. It is needed only after a 202.
	digest func() []byte
}

// send commits the intent, makes the call and commits the outcome. No database
// connection is held in between, and a platform that hangs up cancels nothing.
func (b *Broker) send(ctx context.Context, in *state.Instance, c call) (*osb.Answer, error) {
	if err := ctx.Err(); err != nil {
		return nil, osb.Cancelled()
	}
	ctx = context.WithoutCancel(ctx)
	settle := func(o state.Outcome) func(*state.Instance) (state.Change, bool) {
		return func(in *state.Instance) (state.Change, bool) {
			// Once the lease has been taken from us, the keys stay uncertain.
			if in.Call == nil || in.Call.Operation != c.entry.ID {
				return state.Change{}, false
			}
			return in.Settle(o), true
		}
	}

	if err := b.svc.store.SaveInstance(ctx, in, in.Begin(c.intent, c.entry, c.backend.lease())); err != nil {
		if !errors.Is(err, store.ErrConflict) {
			// The commit may have landed all the same, and would hold the lease for nothing.
			b.svc.work.spawn(func(ctx context.Context) {
				b.amend(ctx, in.ID, nil, settle(state.Outcome{Result: state.NoEffect, Reason: "The database failed before the request was sent."}))
			})
		}
		return nil, err
	}
	b.count(c.entry)

	r := c.backend.callLeased(ctx, c.request, c.intent.LeaseUntil.Sub(in.Clock.Now()))
	o := r.outcome(c.entry.Kind == state.Deprovision)
	if o.Result == state.Accepted {
		o.Async = state.NewAsync(r.answer, c.request.Origin(), in.Clock.Now(), c.terms.plan.MaxPolling)
		if c.digest != nil {
			o.Digest = c.digest()
		}
	}
	b.amend(ctx, in.ID, in, settle(o))
	if r.err == nil {
		r.answer.Warnings = c.intent.Warnings
	}
	return r.answer, r.err
}

// refuse records a request that goes no further, and returns its 400.
func (b *Broker) refuse(ctx context.Context, in *state.Instance, entry *state.Operation) error {
	entry.State, entry.Detail.Forwarded = state.Refused, nil
	if err := b.svc.store.SaveInstance(ctx, in, state.Change{Record: entry}); err != nil {
		return err
	}
	b.count(entry)
	return osb.BadRequest("%s", entry.Facts.Refusal)
}

func (b *Broker) count(entry *state.Operation) {
	b.svc.metrics.Verdict(b.Name(), entry.Facts.Decisions, entry.Facts.Validation)
}

// newEntry starts the history's entry for a request.
func newEntry(in *state.Instance, req *osb.Request, kind state.Kind, planID string) *state.Operation {
	return &state.Operation{
		Instance: in.Key, Kind: kind, PlanID: planID, BindingID: req.BindingID,
		Progress: state.Progress{ID: in.Clock.NewID()},
		Facts:    state.Facts{Caller: req.Caller, Identity: clip(req.Identity()), RequestID: req.ID},
	}
}

// storable returns an ID that nothing has checked, or "" if it can't be stored.
func storable(id string) string {
	if osb.CheckID("", id) != nil {
		return ""
	}
	return id
}

func clip(text string) string {
	const limit = 2048
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// applyChecked notes the verdict on a provision's or bind's parameters in its
// entry, and returns the request to forward with the warnings for its sender.
func applyChecked(entry *state.Operation, req *osb.Request, c params.Checked, observe bool) (*osb.Request, []string) {
	entry.Facts.Validation, entry.Facts.Warnings, entry.Facts.Refusal, entry.Facts.Observed = c.Validation, c.Warnings, c.Refusal, observe
	if observe {
		c.Warnings = nil
	} else if c.Rewritten {
		req = req.WithParameters(c.Values)
	}
	entry.Detail.Forwarded = req.Parameters()
	return req, c.Warnings
}

// essence is the canonical form of the named fields, with absent, null and {} alike.
func essence(req *osb.Request, fields ...string) []byte {
	values := make([]any, len(fields))
	for i, name := range fields {
		if object, ok := req.Object.Get(name).(map[string]any); !ok || len(object) > 0 {
			values[i] = req.Object.Get(name)
		}
	}
	return jsonval.Canonical(values)
}

func digest(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}
