package broker

import (
	"context"
	"net/http"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

// A plain binding is forwarded under its own ID. We keep its history and nothing else.

func (d *binder) plain(ctx context.Context) (*osb.Answer, error) {
	out, warnings, err := d.validated(ctx, true)
	if err != nil {
		return nil, err
	}
	answer, err := d.forwardPlain(ctx, d.view.Instance, d.backend, out, d.entry)
	if err == nil {
		answer.Warnings = warnings
	}
	return answer, err
}

func (b *Broker) forwardPlain(ctx context.Context, in *state.Instance, be *backend, req *osb.Request, entry *state.Operation) (*osb.Answer, error) {
	r := be.callLeased(ctx, req, be.lease())
	o := r.outcome(entry.Kind == state.Unbind)
	if entry.Kind == state.Bind {
		b.placeAfterBind(ctx, in, o)
	}
	b.recordOutcome(ctx, entry, o, in.Clock)
	return r.answer, r.err
}

// placeAfterBind completes the adoption of an instance whose upstream has taken a bind.
func (b *Broker) placeAfterBind(ctx context.Context, in *state.Instance, o state.Outcome) {
	if in.Placed || o.Result != state.Done && o.Result != state.Accepted {
		return
	}
	life, upstream := in.Life, in.Upstream
	b.amend(ctx, in.ID, nil, func(in *state.Instance) (state.Change, bool) {
		if in.Life != life || in.Placed || in.Rest == state.Gone {
			return state.Change{}, false
		}
		in.Upstream = upstream
		in.Found()
		return state.Change{}, true
	})
}

func (b *Broker) recordOutcome(ctx context.Context, entry *state.Operation, o state.Outcome, clock state.Clock) {
	entry.State, entry.Status, entry.Reason = o.Result.State(), o.Status, o.Reason
	b.record(ctx, entry, clock)
}

// record adds a bind or unbind to the history. Nothing is decided on such an
// entry, so losing one is no reason to fail a request that has taken effect.
func (b *Broker) record(ctx context.Context, entry *state.Operation, clock state.Clock) {
	b.count(entry)
	if err := b.svc.store.RecordOperation(context.WithoutCancel(ctx), entry, clock); err != nil {
		b.svc.log.WarnContext(ctx, "cannot add to the history", "request_id", entry.Facts.RequestID, "error", err)
	}
}

// pollPlain passes on the poll of a plain binding.
func (b *Broker) pollPlain(ctx context.Context, in *state.Instance, req *osb.Request) (*osb.Answer, error) {
	be, err := b.home(ctx, in, req)
	if err != nil {
		return nil, err
	}
	r := be.call(ctx, req)
	if progress := r.state(true); ended(progress) && in.Version != 0 {
		if err := b.svc.store.EndBindingOperation(context.WithoutCancel(ctx), in.Key, req.BindingID, state.OperationState(progress), r.status == http.StatusGone); err != nil {
			b.svc.log.WarnContext(ctx, "cannot add to the history", "request_id", req.ID, "error", err)
		}
	}
	return r.answer, r.err
}
