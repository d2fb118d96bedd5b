package config

import (
	"cmp"
	"slices"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/params"
	"osbproxy/internal/yamldoc"
)

// PlanRef names a plan in every way that a rule may. What is not known stays empty.
type PlanRef struct{ ServiceID, ServiceName, PlanID, PlanName string }

// Settings is all that the configuration says of one plan.
type Settings struct {
	Policy Policy
	// Create, Update and Bind are the operator's schemas, nil where the catalog's apply.
	Create, Update, Bind *params.Schema
	// Values are the defaults at provision.
	Values params.Values
}

// PlanRule is an entry of plans.
type PlanRule struct {
	// Service and Plan are names or IDs. An empty Plan means every plan of the service.
	Service, Plan string

	create, update, bind *params.Schema
	// values are laid over one another in order. They stay apart until Resolve,
	// because a layer that replaces an object must hide earlier rules' too.
	values []params.Values
	// view holds the policy keys that the rule sets.
	view PlanView
	// contents are digests of the schemas and values, for Config.Hash.
	contents []string
}

// Matches reports whether the rule applies to the plan.
func (r PlanRule) Matches(ref PlanRef) bool {
	return (r.Service == ref.ServiceID || r.Service == ref.ServiceName) &&
		(r.Plan == "" || r.Plan == ref.PlanID || r.Plan == ref.PlanName)
}

// Resolve lays each matching rule over the broker's policy. Later rules win,
// key by key. A zero ref gives the broker's own policy.
func (b *Broker) Resolve(ref PlanRef) Settings {
	s := Settings{Policy: b.Policy}
	for i := range b.Plans {
		r := &b.Plans[i]
		if !r.Matches(ref) {
			continue
		}
		r.view.Policy.apply(&s.Policy)
		s.Create, s.Update, s.Bind = cmp.Or(r.create, s.Create), cmp.Or(r.update, s.Update), cmp.Or(r.bind, s.Bind)
		for _, values := range r.values {
			s.Values = values.Over(s.Values)
		}
	}
	return s
}

func (s *section) planRules(b *Broker) {
	entries := s.list("plans")
	for _, entry := range entries {
		b.Plans = append(b.Plans, s.section("a plan", entry).planRule())
	}
	for i, r := range b.Plans {
		if own := r.view.Policy.Aliases; own.NameKey == "" && own.IDKey == "" {
			continue
		}
		if a := b.Resolve(PlanRef{r.Service, r.Service, r.Plan, r.Plan}).Policy.Aliases; a.NameKey == a.IDKey {
			s.fault(entries[i].Line, equalAliasKeys)
		}
	}
}

func (s *section) planRule() PlanRule {
	s.require("service")
	r := PlanRule{Service: s.text("service"), Plan: s.text("plan")}
	r.view = PlanView{Service: r.Service, Plan: r.Plan, Policy: s.child("policy").override()}

	schemas := s.child("schemas")
	r.create, r.view.Schemas.Create = schemas.schema("create", &r)
	r.update, r.view.Schemas.Update = schemas.schema("update", &r)
	r.bind, r.view.Schemas.Bind = schemas.schema("bind", &r)
	if f, ok := s.fields["updatable"]; ok {
		if schemas.has("update") {
			s.fault(f.Line, "updatable stands in for schemas.update; keep one of them")
		} else if f.Value.IsNull() {
			s.fault(f.Line, "updatable has no keys; list them, or write [] if none can be updated")
		}
		r.view.Updatable = texts(s.words("updatable"))
		r.update = params.FromKeys(r.view.Updatable)
	}

	for _, name := range s.words("values_files") {
		r.view.ValuesFiles = append(r.view.ValuesFiles, name.text)
		if n, ok := s.document("values_files", name); ok && !n.IsNull() {
			s.addValues(&r, s.resolve(name.text), n, n)
		}
	}
	if n := s.fields["values"].Value; !n.IsNull() {
		s.addValues(&r, s.path, n, s.expanded(n))
	}
	slices.Sort(r.view.Values)
	r.view.Values = slices.Compact(r.view.Values)
	return r
}

func (s *section) schema(key string, r *PlanRule) (schema *params.Schema, name string) {
	if name = s.text(key); name == "" {
		return nil, ""
	}
	n, ok := s.document("schemas."+key, word{name, s.at(key)})
	if !ok {
		return nil, name
	}
	if n == nil || n.Kind != yamldoc.Map {
		s.fault(s.at(key), "schemas.%s: %s is not a schema; it must hold an object, such as {\"type\": \"object\"}", key, name)
		return nil, name
	}
	value, err := n.Value()
	if err != nil {
		s.faultIn(s.resolve(name), err)
		return nil, name
	}
	schema = params.Compile(jsonval.Encode(value))
	if why := schema.Unusable(); why != "" {
		s.fault(s.at(key), "schemas.%s: %s is unusable: %s; correct that file", key, name, why)
	}
	r.contents = append(r.contents, digest(string(jsonval.Canonical(value))))
	return schema, name
}

// addValues takes the digest from the values as typed, so that what a variable
// holds stays out of the hash.
func (l *loader) addValues(r *PlanRule, path string, typed, expanded *yamldoc.Node) {
	if typed.Kind != yamldoc.Map {
		l.faultIn(path, &yamldoc.Error{Line: typed.Line, Message: "values must be a map of parameters, such as backups: true"})
		return
	}
	values, err := params.NewValues(expanded)
	if err != nil {
		l.faultIn(path, err)
		return
	}
	r.values = append(r.values, values)
	r.contents = append(r.contents, digestNode(typed))
	for _, f := range typed.Fields {
		r.view.Values = append(r.view.Values, f.Key)
	}
}
