package broker

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

// Import records an instance that exists at an upstream, and reports whether
// it is new to us. It never overwrites what a broker has confirmed, so an old
// file can be imported again.
func (b *Broker) Import(ctx context.Context, req *osb.Request) (view adminapi.Instance, created bool, err error) {
	if err := onlyFields(req.Object, "upstream", "service_id", "plan_id", "parameters", "context"); err != nil {
		return view, false, err
	}
	if err := needPlan(req); err != nil {
		return view, false, err
	}
	view, err = retry(ctx, func() (adminapi.Instance, error) {
		in, err := b.loadInstance(ctx, req.InstanceID)
		if err != nil {
			return view, err
		}
		created = !in.Held()
		if err := b.importInto(in, req); err != nil {
			return view, err
		}
		err = b.svc.store.SaveInstance(ctx, in, state.Change{})
		return b.svc.current.Load().showInstance(in, false), err
	})
	return view, created, err
}

func (b *Broker) importInto(in *state.Instance, req *osb.Request) error {
	name := req.Object.Text("upstream")
	at := slices.IndexFunc(b.backends, func(be *backend) bool { return be.cfg.Name == name || name == "" && len(b.backends) == 1 })
	switch {
	case at < 0:
		return osb.BadRequest("upstream must name one of this broker's upstreams. GET /api/v1/brokers/%s lists them.", b.Name())
	case in.Held() && in.Upstream != b.backends[at].id:
		return osb.Errorf(http.StatusConflict, "The instance is already placed at upstream %q. If that is wrong, forget it first.", b.svc.current.Load().upstreamName(in.Upstream))
	case in.Call != nil || in.Pending != nil:
		return osb.Errorf(http.StatusConflict, "An operation on the instance is in progress. Import it when that has ended.")
	case in.Rest == state.Gone:
		in.StartLife()
	}
	in.Upstream, in.ServiceID = b.backends[at].id, cmp.Or(in.ServiceID, req.Object.Text("service_id"))
	in.Found()

	// Until a request has passed through us, the import is all that we know, and can be corrected.
	untouched := in.Adopted() && !in.Updated
	for key, value := range req.Parameters() {
		if _, held := in.Applied[key]; untouched || !held || in.Unconfirmed[key] {
			in.Confirm(key, value)
		}
	}
	for _, name := range [...]string{state.FieldPlan, state.FieldContext} {
		if value := req.Object.Get(name); value != nil && (untouched || in.Fields[name] == nil) {
			in.Fields.Set(name, value)
		}
	}
	return nil
}

// onlyFields refuses what an operator may have misspelt.
func onlyFields(body osb.Object, allowed ...string) error {
	for name := range body.Values() {
		if !slices.Contains(allowed, name) {
			return osb.BadRequest("The field %.100q is unknown. The fields are %s.", name, strings.Join(allowed, ", "))
		}
	}
	return nil
}
