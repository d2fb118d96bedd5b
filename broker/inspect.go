package broker

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/google/uuid"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// Instances returns a page of the whole fleet.
func (s *Service) Instances(ctx context.Context, q adminapi.Query) (adminapi.List[adminapi.Instance], error) {
	current := s.current.Load()
	f, err := current.filter(q, instanceStates)
	if err != nil {
		return adminapi.List[adminapi.Instance]{}, err
	}
	return paged(q, func(p store.Page) ([]*state.Instance, error) { return s.store.ListInstances(ctx, f, p) },
		func(in *state.Instance) (adminapi.Instance, uuid.UUID) {
			return current.showInstance(in, q.Reveal), in.Life
		})
}

// known loads an instance that must have a row.
func (b *Broker) known(ctx context.Context, id string) (*state.Instance, error) {
	in, err := b.loadInstance(ctx, id)
	if err == nil && in.Version == 0 {
		return nil, osb.Errorf(http.StatusNotFound, "Broker %q has no instance of this ID. The proxy learns of one at its next update or bind, or by import.", b.Name())
	}
	return in, err
}

// Instance returns what we hold of an instance, with its values only on reveal.
func (b *Broker) Instance(ctx context.Context, id string, reveal bool) (adminapi.Instance, error) {
	in, err := b.known(ctx, id)
	if err != nil {
		return adminapi.Instance{}, err
	}
	return b.svc.current.Load().showInstance(in, reveal), nil
}

func (c *setup) showInstance(in *state.Instance, reveal bool) adminapi.Instance {
	if in.Expired() {
		in.Expire()
	}
	planID, name := in.Listing()
	view := adminapi.Instance{
		Broker: c.brokerName(in.Broker), ID: in.ID, Name: name, Upstream: c.upstreamName(in.Upstream),
		ServiceID: in.ServiceID, PlanID: planID, State: string(in.State()), Drift: len(in.Withheld) > 0,
		Adopted: in.Adopted() && in.Rest == state.Ready, CreatedAt: state.TimeOf(in.Life),
		Parameters: map[string]adminapi.Parameter{}, Withheld: map[string]adminapi.Withheld{},
	}
	show := func(value any) json.RawMessage {
		if !reveal {
			return nil
		}
		return jsonval.Encode(value)
	}
	for key, held := range in.Keys() {
		p := adminapi.Parameter{Status: "applied"}
		if held.Uncertain {
			p.Status = "uncertain"
		}
		if held.Known {
			p.Value = show(held.Value)
		}
		view.Parameters[key] = p
	}
	for _, it := range [...]*state.Intent{in.Pending, in.Call} {
		if it == nil || it.Repeat {
			continue
		}
		for key, value := range it.Apply {
			view.Parameters[key] = adminapi.Parameter{Status: "pending", Value: view.Parameters[key].Value, Pending: show(value)}
		}
	}
	for path, value := range in.Withheld {
		view.Withheld[path] = adminapi.Withheld{Value: show(value)}
	}
	if b := c.broker(in.Broker); b != nil {
		view.PlanName = b.planName(in.ServiceID, view.PlanID)
	}
	return view
}

// Operations returns a page of an instance's history.
func (b *Broker) Operations(ctx context.Context, id string, q adminapi.Query) (adminapi.List[adminapi.Operation], error) {
	return paged(q, func(p store.Page) ([]*state.Operation, error) {
		if err := checkOneOf("kind", q.Kind, operationKinds); err != nil {
			return nil, err
		}
		if _, err := b.known(ctx, id); err != nil {
			return nil, err
		}
		return b.svc.store.ListOperations(ctx, b.key(id), state.Kind(q.Kind), p, q.Reveal)
	}, func(op *state.Operation) (adminapi.Operation, uuid.UUID) {
		facts := op.Facts
		view := adminapi.Operation{
			ID: op.ID.String(), Kind: string(op.Kind), State: string(op.State), PlanID: op.PlanID,
			BindingID: op.BindingID, CredentialID: op.CredentialID, Observed: facts.Observed,
			Verdict:        verdict(facts.Decisions, facts.Validation, facts.Warnings, facts.Refusal),
			UpstreamStatus: op.Status, Reason: op.Reason, Caller: facts.Caller,
			OriginatingIdentity: facts.Identity, RequestIdentity: facts.RequestID,
			StartedAt: state.TimeOf(op.ID), EndedAt: op.EndedAt.UTC(),
		}
		// The detail has been opened only on reveal, and is empty once erased.
		if d := op.Detail; len(d.Requested)+len(d.Forwarded) > 0 {
			view.Requested, view.Forwarded = jsonval.Encode(map[string]any(d.Requested)), jsonval.Encode(map[string]any(d.Forwarded))
		}
		return view, op.ID
	})
}

func verdict(decisions map[string]params.Decision, validation params.Validation, warnings []string, refusal string) adminapi.Verdict {
	v := adminapi.Verdict{Decisions: decisions, Validation: validation, Warnings: orEmpty(warnings), Errors: []string{}}
	if decisions == nil {
		v.Decisions = map[string]params.Decision{}
	}
	if refusal != "" {
		v.Errors = []string{refusal}
	}
	return v
}

// Preview says what enforce would make of an update, and changes nothing.
func (b *Broker) Preview(ctx context.Context, req *osb.Request, reveal bool) (adminapi.Verdict, error) {
	in, err := b.known(ctx, req.InstanceID)
	if err != nil {
		return adminapi.Verdict{}, err
	}
	if in.Expired() {
		in.Expire()
	}
	be, err := b.placement(in)
	if err != nil {
		return adminapi.Verdict{}, err
	}
	u, err := b.decide(ctx, be, in, req)
	v := verdict(u.Decisions, u.Validation, u.Warnings, u.Refusal)
	if reveal && u.Refusal == "" {
		v.Forwarded = jsonval.Encode(u.Forward)
	}
	return v, err
}
