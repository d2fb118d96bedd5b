package broker

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/state"
)

const maxNameLength = 255

// wish is what a bind asks of sharing.
type wish struct {
	name, id, scope string
	// slot is where the credential is looked for, and made; nil if the bind shares nothing or goes by id alone.
	slot []byte
	// request has our own keys taken out.
	request *osb.Request
	// parameters are the request's after conversion, or those of the credential that it rotates.
	parameters map[string]any
	rotating   bool
}

func (w wish) shares() bool { return w.slot != nil || w.id != "" }

// readWish takes our keys out of a bind. A key that the plan's own schema declares is the broker's.
func readWish(key state.Key, req *osb.Request, t terms) (w wish, err error) {
	w.request = req
	policy := t.Policy.Aliases
	if !policy.Enabled {
		return w, nil
	}
	rest := maps.Clone(req.Parameters())
	take := func(key string) (string, error) {
		value, given := rest[key]
		if !given || t.Bind.Declares(key) {
			return "", nil
		}
		delete(rest, key)
		return checkName(key, value)
	}
	if w.name, err = take(policy.NameKey); err != nil {
		return w, err
	}
	if w.id, err = take(policy.IDKey); err != nil {
		return w, err
	}
	if policy.BySpace {
		w.scope = scopeOf(req.Object.Get("context"), req.Object.Text("bind_resource", "space_guid"))
	}
	if w.name == "" && w.id == "" {
		return w, nil
	}
	if req.Object.Text("bind_resource", "route") != "" {
		// Whatever the upstream would answer, it has to hear of each route.
		return w, osb.BadRequest("A route binding is tied to one app, so it cannot be shared. Bind without %s and %s.", policy.NameKey, policy.IDKey)
	}
	if policy.BySpace && w.scope == "" {
		return w, osb.BadRequest("Aliases are kept apart by space here, and this request names no space or namespace. Bind without %s, or ask the proxy's operator for `scope: instance`.", policy.NameKey)
	}
	w.request = req.WithParameters(rest)
	if w.name != "" {
		w.slot = slot(key, "name", w.scope, w.name)
	}
	return w, nil
}

func checkName(key string, value any) (string, error) {
	name, ok := value.(string)
	switch {
	case !ok:
		return "", osb.BadRequest(`%s must be a string, such as {%q: "reports"}.`, key, key)
	case name == "":
		return "", osb.BadRequest("%s must not be empty. Give a name, or leave it out.", key)
	case utf8.RuneCountInString(name) > maxNameLength:
		return "", osb.BadRequest("%s is longer than %d characters. Use a shorter one.", key, maxNameLength)
	case strings.ContainsRune(name, 0):
		return "", osb.BadRequest("%s must not hold a NUL character.", key)
	}
	return name, nil
}

// scopeOf names the Cloud Foundry space or Kubernetes namespace of a request.
// The app's space comes first: a shared instance is bound from other spaces than its own.
func scopeOf(context any, appSpace string) string {
	scope := cmp.Or(appSpace, osb.Text(context, "space_guid"))
	if namespace := osb.Text(context, "namespace"); scope == "" && namespace != "" {
		scope = strings.TrimPrefix(osb.Text(context, "clusterid")+"/"+namespace, "/")
	}
	return storable(scope)
}

// automatic makes a bind without an alias share by its parameters, where the policy says so.
func (w *wish) automatic(in *state.Instance, t terms) {
	policy := t.Policy.Aliases
	if w.shares() || !policy.Enabled || !policy.Auto || policy.BySpace && w.scope == "" || in.Deprovisioned() ||
		w.request.Object.Text("bind_resource", "route") != "" || w.request.Object.Text("predecessor_binding_id") != "" {
		return
	}
	w.slot = slot(in.Key, "auto", w.scope, string(salted(in, jsonval.Canonical(w.parameters))))
}

// accepts reports whether the bind may have a credential. Whoever asks for a reader never gets a writer's secret.
func (w wish) accepts(c *state.Credential) bool {
	return len(w.parameters) == 0 || jsonval.Equal(w.parameters, map[string]any(c.Parameters))
}

func slot(key state.Key, kind, scope, name string) []byte {
	return digest(fmt.Appendf(nil, "%d %q %s %q %q", key.Broker, key.ID, kind, scope, name))
}

// salted is a digest that can be stored in the clear, though it is made of parameter values.
func salted(in *state.Instance, data []byte) []byte {
	mac := hmac.New(sha256.New, in.Salt)
	mac.Write(data)
	return mac.Sum(nil)
}

// bindDigest leaves out the context, which may change between a bind and its repeat.
func bindDigest(in *state.Instance, req *osb.Request) []byte {
	return salted(in, essence(req, "service_id", "plan_id", "app_guid", "bind_resource", "parameters", "predecessor_binding_id"))
}
