package broker

import (
	"cmp"
	"context"
	"net/http"

	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

// adopt returns an instance's upstream and, for one that we don't know, fills
// in what the request and the upstream can tell us of it. It saves nothing.
func (b *Broker) adopt(ctx context.Context, in *state.Instance, req *osb.Request) (*backend, error) {
	be, err := b.home(ctx, in, req)
	if err != nil || in.Placed {
		return be, err
	}
	if in.Rest == state.Gone {
		in.StartLife()
	}
	in.ServiceID = cmp.Or(req.Field("service_id"), in.ServiceID)
	planID := req.Object.Text("previous_values", "plan_id")
	if req.BindingID != "" {
		planID = req.Field("plan_id")
	}

	var fetched map[string]any
	// Without a catalog we go on without a baseline; whoever needs the catalog will say so.
	if be.needCatalog(ctx) == nil && be.retrievable(in.ServiceID, currentPlan(req)) {
		if r := be.ask(ctx, fetchInstance(req.Origin(), in.ID, in.ServiceID, planID)); r.err == nil && r.status == http.StatusOK {
			in.Found()
			fetched = r.answer.Object.Map("parameters")
			if id := r.answer.Object.Text("plan_id"); id != "" && osb.CheckID("plan_id", id) == nil {
				planID = id
			}
		}
	}
	if planID != "" {
		in.Fields.Set(state.FieldPlan, planID)
	}
	t := be.knownTerms(in.ServiceID, cmp.Or(planID, req.Field("plan_id")))
	in.ServiceID = cmp.Or(in.ServiceID, t.plan.ServiceID)
	in.Assume(fetched)
	// Without a schema a key may be fixed, and resending it would be refused.
	if t.Update.Usable() {
		for key := range fetched {
			in.Doubt(key)
		}
	}
	return be, nil
}
