package broker

import (
	"cmp"
	"context"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

// Deprovision deletes an instance. An asynchronous operation never holds it
// back, and nor does a missing catalog: the upstream decides.
func (b *Broker) Deprovision(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	return b.exclusively(ctx, req.InstanceID, func(in *state.Instance) (*osb.Answer, error) {
		be, err := b.home(ctx, in, req)
		if err != nil {
			return nil, err
		}
		// Our own polls need these, also for an instance that we never knew.
		in.ServiceID = cmp.Or(in.ServiceID, req.Query("service_id"))
		if planID := req.Query("plan_id"); in.PlanID() == "" && planID != "" {
			in.Fields.Set(state.FieldPlan, planID)
		}
		return b.send(ctx, in, call{
			backend: be, terms: be.knownTerms(in.ServiceID, in.PlanID()), request: req,
			intent: &state.Intent{}, entry: newEntry(in, req, state.Deprovision, in.PlanID()),
		})
	})
}
