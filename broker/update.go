package broker

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
)

var (
	// changeableFields are what an update can change besides parameters.
	changeableFields = [...]string{state.FieldPlan, state.FieldContext, state.FieldMaintenance}
	// updateFields are all that we understand of an update.
	updateFields = [...]string{"service_id", "parameters", "previous_values", state.FieldPlan, state.FieldContext, state.FieldMaintenance}
)

// Update forwards what an update changes, and records what came of it.
func (b *Broker) Update(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	asked := false
	return b.exclusively(ctx, req.InstanceID, func(in *state.Instance) (*osb.Answer, error) {
		be, err := b.adopt(ctx, in, req)
		if err != nil {
			return nil, err
		}
		if p := in.Pending; p != nil {
			// A platform fails an operation that the broker disowns, and its
			// user tries again: the same 202 would only fail them again.
			switch same := p.Kind == state.Update && bytes.Equal(p.Digest, updateDigest(req)); {
			case same && (asked || !p.Async.Disowned):
				return repeatAccepted(p, req)
			case !asked:
				asked = true
				return nil, b.followThenRetry(ctx, in)
			case !be.knownTerms(in.ServiceID, targetPlan(in, req)).Policy.Observe:
				return nil, osb.Busy("Another operation on this instance is still in progress. Try again when it has ended.")
			}
		}
		u, err := b.decide(ctx, be, in, req)
		if err != nil {
			return nil, err
		}
		return b.update(ctx, be, in, req, u)
	})
}

func updateDigest(req *osb.Request) []byte {
	return digest(essence(req, "service_id", "parameters", state.FieldPlan, state.FieldContext, state.FieldMaintenance))
}

func repeatAccepted(p *state.Intent, req *osb.Request) (*osb.Answer, error) {
	if !req.AcceptsIncomplete() {
		return nil, osb.AsyncRequired()
	}
	answer := osb.Replay(http.StatusAccepted, p.Async.Answer)
	answer.Warnings = p.Warnings
	return answer.Describe(p.Warnings), nil
}

func targetPlan(in *state.Instance, req *osb.Request) string {
	return cmp.Or(req.Object.Text("plan_id"), in.PlanID(), req.Object.Text("previous_values", "plan_id"))
}

// decision is what enforce makes of an update.
type decision struct {
	terms terms
	params.Decided
	// fields has those of changeableFields that differ or are in doubt.
	fields      state.Values
	planChanged bool
}

// decide is shared by the live path, observe and preview.
func (b *Broker) decide(ctx context.Context, be *backend, in *state.Instance, req *osb.Request) (decision, error) {
	var (
		u   decision
		err error
	)
	serviceID := cmp.Or(req.Object.Text("service_id"), in.ServiceID)
	if u.terms, err = be.terms(ctx, serviceID, targetPlan(in, req)); err != nil {
		return u, err
	}
	for _, name := range changeableFields {
		if value := req.Object.Get(name); value != nil && value != "" && (!holds(in, name, value) || in.UncertainFields.Has(name)) {
			u.fields.Set(name, value)
		}
	}
	// Values that we hold under a plan that nobody ever named may be another plan's.
	unnamed := len(in.Applied) > 0 && req.Object.Text("previous_values", "plan_id") != req.Object.Text("plan_id")
	u.planChanged = u.fields[state.FieldPlan] != nil && (in.PlanID() != "" || unnamed)

	run := func() params.Decided {
		return params.Decide(params.Update{
			Requested: req.Parameters(), Held: in.Keys(), Withheld: in.Withheld, Defaults: in.Defaults,
			Schema: u.terms.Update, Create: u.terms.Create, Rules: u.terms.Policy.Rules,
			PlanName: cmp.Or(u.terms.plan.Name, u.terms.plan.ID), Adopted: in.Adopted(),
			PlanChanged: u.planChanged, OtherChange: u.planChanged || u.fields[state.FieldMaintenance] != nil,
		})
	}
	u.Decided = run()
	// The broker may have made the key updatable since we last looked.
	if (u.Refusal != "" || u.includes(params.Withheld)) && !u.terms.Policy.Observe && be.recheck(ctx) {
		u.terms = be.knownTerms(serviceID, targetPlan(in, req))
		u.Decided = run()
	}
	return u, nil
}

// holds reports whether a field already has this value. Of maintenance info only the version counts.
func holds(in *state.Instance, name string, value any) bool {
	if version := osb.Text(value, "version"); name == state.FieldMaintenance && version != "" {
		return version == osb.Text(in.Fields[name], "version")
	}
	return jsonval.Equal(in.Fields[name], value)
}

func (u *decision) includes(wanted ...params.Decision) bool {
	for _, d := range u.Decisions {
		if slices.Contains(wanted, d) {
			return true
		}
	}
	return false
}

// update carries a decision out.
func (b *Broker) update(ctx context.Context, be *backend, in *state.Instance, req *osb.Request, u decision) (*osb.Answer, error) {
	policy := u.terms.Policy
	entry := newEntry(in, req, state.Update, u.terms.plan.ID)
	entry.Detail.Requested = req.Parameters()
	facts := &entry.Facts
	facts.Decisions, facts.Validation, facts.Warnings = u.Decisions, u.Validation, u.Warnings
	facts.Refusal, facts.RefusedKeys, facts.Observed = u.Refusal, u.RefusedKeys, policy.Observe

	it := &state.Intent{Fields: u.fields, DoubtAll: u.planChanged && u.terms.Update.Usable()}
	out, notes := req, []string(nil)
	switch {
	case policy.Observe:
		it.Apply = params.Observed(req.Parameters(), in.Keys(), u.terms.Update)
		it.Withheld = params.DriftWithout(in.Withheld, req.Parameters())
	case u.Refusal != "":
		return nil, b.refuse(ctx, in, entry)
	default:
		it.Apply, it.Baseline, it.Withheld, it.Warnings = u.Apply, u.Baseline, u.Withheld, u.Warnings
		if u.Rewritten {
			out = req.WithParameters(u.Forward)
		}
		notes = u.Warnings
		if len(req.Parameters()) > 0 && !u.includes(params.Changed, params.Uncertain, params.Always) {
			if len(u.Unchanged) > 0 {
				notes = append(slices.Clip(notes), "Left out as unchanged: "+params.ListKeys(u.Unchanged)+".")
			}
			if policy.SkipEmpty && nothingElse(in, req, u) {
				return b.skip(ctx, in, it, entry, notes)
			}
		}
		it.ReadBack = be.planReadBack(in, u, entry, req.Origin())
	}

	entry.Detail.Forwarded = out.Parameters()
	answer, err := b.send(ctx, in, call{backend: be, terms: u.terms, request: out, intent: it, entry: entry, digest: func() []byte { return updateDigest(req) }})
	if err != nil {
		return nil, err
	}
	return answer.Describe(notes), nil
}

// nothingElse reports whether an update without a key to send can mean nothing to the broker.
func nothingElse(in *state.Instance, req *osb.Request, u decision) bool {
	for name := range req.Object.Values() {
		if !slices.Contains(updateFields[:], name) {
			return false
		}
	}
	for key := range in.Uncertain {
		// A key that this request carries and doesn't send is fixed, so no call can clear its doubt.
		if _, decided := u.Decisions[key]; !decided {
			return false
		}
	}
	return in.Rest == state.Ready && !in.MaybeGone && len(u.fields)+len(in.UncertainFields) == 0
}

// skip answers an update ourselves.
func (b *Broker) skip(ctx context.Context, in *state.Instance, it *state.Intent, entry *state.Operation, notes []string) (*osb.Answer, error) {
	entry.State = state.Skipped
	in.Note(it)
	if err := b.svc.store.SaveInstance(ctx, in, state.Change{Record: entry}); err != nil {
		return nil, err
	}
	b.count(entry)
	// Cloud Foundry clears what an update's answer leaves out.
	var body osb.Object
	for _, name := range slices.Sorted(maps.Keys(in.Shown)) {
		body = body.With(name, in.Shown[name])
	}
	answer := osb.NewAnswer(http.StatusOK, body)
	answer.Warnings = it.Warnings
	return answer.Describe(notes), nil
}
