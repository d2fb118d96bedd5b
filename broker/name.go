package broker

import (
	"cmp"
	"context"
	"net/http"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
)

// NameBinding makes a binding that exists at the upstream a shared credential,
// with its owner as the first binding. It reports whether that is new.
func (b *Broker) NameBinding(ctx context.Context, req *osb.Request) (view adminapi.Credential, created bool, err error) {
	if err := onlyFields(req.Object, "name", "response", "parameters", "scope", "service_id", "plan_id"); err != nil {
		return view, false, err
	}
	name, err := checkName("name", req.Object.Get("name"))
	if err != nil {
		return view, false, err
	}
	if req.Object.Get("response") != nil && req.Object.Map("response")["credentials"] == nil {
		return view, false, osb.BadRequest(`response must be the broker's whole answer to the bind, such as {"credentials": {…}}.`)
	}
	// A broker may give the secret only once, so it is kept over the attempts.
	answer, _ := osb.ReadObject(req.Object.Raw("response"))

	created, err = retry(ctx, func() (bool, error) {
		v, err := b.loadBinding(ctx, req)
		if err != nil {
			return false, err
		}
		switch c := v.Credential(req.BindingID); {
		case c != nil && c.Name == name:
			return false, nil
		case c != nil:
			return false, osb.Errorf(http.StatusConflict, "This credential is already shared under another name, and a name never changes.")
		case v.Bound() != nil:
			return false, osb.Errorf(http.StatusConflict, "This ID is a binding on credential %q, and does not exist at the upstream.", v.Bound().ID)
		case v.Binding != nil:
			return false, cmp.Or(b.svc.store.DropEndedBinding(ctx, v.Binding), errAgain)
		case v.Instance.Deprovisioned():
			return false, osb.Errorf(http.StatusConflict, "The instance has been deprovisioned. If it was made again without the proxy, import it first.")
		}
		return true, b.name(ctx, v.Instance, req, name, &answer)
	})
	if err == nil {
		view, err = b.showCredential(ctx, req.InstanceID, req.BindingID)
	}
	return view, created, err
}

func (b *Broker) name(ctx context.Context, in *state.Instance, req *osb.Request, name string, answer *osb.Object) error {
	req.Header = b.backends[0].shelf.origin().Request("", "").Header
	known := in.Placed
	be, err := b.adopt(ctx, in, req)
	if err != nil {
		return err
	}
	t := be.knownTerms(in.ServiceID, cmp.Or(req.Object.Text("plan_id"), in.PlanID()))
	c := &state.Credential{
		Instance: in.Key, ID: req.BindingID, Life: in.Clock.NewID(), Name: name,
		Secret: state.Secret{ServiceID: in.ServiceID, PlanID: t.plan.ID, Origin: be.shelf.origin()},
	}
	if t.Policy.Aliases.BySpace {
		if c.Scope = cmp.Or(storable(req.Object.Text("scope")), scopeOf(in.Fields[state.FieldContext], "")); c.Scope == "" {
			return osb.BadRequest("Names are kept apart by space here. Give `scope`: the space's GUID, or CLUSTER_ID/NAMESPACE.")
		}
	}
	c.Slot = slot(in.Key, "name", c.Scope, name)

	if answer.Get("credentials") == nil {
		r := be.ask(ctx, about(in, c, http.MethodGet, ""))
		switch {
		case r.err != nil:
			return r.err
		case r.status != http.StatusOK || r.answer.Object.Get("credentials") == nil && !isTied(r.answer.Object):
			return osb.BadRequest("The upstream does not give this binding's credentials to a GET (status %d). Check the ID, or give the bind's answer as `response`.", r.status)
		}
		*answer = r.answer.Object
	}
	if isTied(*answer) {
		return osb.BadRequest("This binding is tied to one app (a route, volume, log drain or CredHub reference), so it cannot be shared.")
	}
	if c.Parameters = req.Parameters(); c.Parameters == nil {
		c.Parameters = answer.Map("parameters")
	}
	if t.Policy.Rules.Convert {
		c.Parameters = params.Convert(c.Parameters, t.Bind)
	}
	activate(c, *answer, in.Clock)

	if !known {
		in.Found()
		if err := b.svc.store.SaveInstance(ctx, in, state.Change{}); err != nil {
			return err
		}
	}
	return b.svc.store.CreateCredential(ctx, in, c, &state.Binding{ID: c.ID, Life: c.Life})
}
