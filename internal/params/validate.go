package params

import (
	"encoding/json"
	"slices"
	"strconv"
)

// classicSteps is the most work left to gojsonschema, which renders a template
// for every fault and compares every key with every property.
const classicSteps = 2_000

// validate lists what a usable schema finds wrong with a body.
func (w *walker) validate(s *Schema, body map[string]any) []fault {
	e, stop := w.choose(s, body)
	if e == nil {
		return []fault{stop}
	}
	if e == s.classic && e.accepts(body) {
		return nil
	}
	modern, err := s.modern()
	if err != nil {
		return []fault{{nil, broke("do not match the schema")}}
	}
	if found := modern.explain(body); found != nil {
		return (&explainer{rules: map[ruleKey]*breach{}}).faults(nil, found)
	}
	return nil
}

// accepts is validate for a body whose faults nobody will read.
func (w *walker) accepts(s *Schema, body map[string]any) bool {
	e, _ := w.choose(s, body)
	return e != nil && e.accepts(body)
}

// choose picks the engine for a body, or says why none may be let loose on it.
func (w *walker) choose(s *Schema, body map[string]any) (engine, fault) {
	before := w.steps
	if path, ok := w.rehearse(s.root, body, 0); !ok {
		slices.Reverse(path)
		return nil, fault{path, broke(w.stopped)}
	}
	if s.classic != nil && w.steps-before <= classicSteps {
		exact := true
		eachNumber(body, func(n json.Number) { exact = exact && fitsFloat(n) })
		if exact {
			return s.classic, fault{}
		}
	}
	modern, err := s.modern()
	if err != nil {
		return nil, fault{nil, broke("could not be checked against this schema")}
	}
	return modern, fault{}
}

// rehearse pays for every step that an engine could take, and runs every
// pattern that could be slow, because an engine can't be interrupted. Where the
// budget ends it returns the path, innermost first.
func (w *walker) rehearse(n *node, v any, depth int) (path []string, ok bool) {
	if n == nil {
		return nil, true
	}
	if !w.spend(1 + depth/8 + n.cost(v)) {
		return nil, false
	}
	for _, sub := range n.inPlace() {
		if path, ok = w.rehearse(sub, v, depth); !ok {
			return path, false
		}
	}
	switch v := v.(type) {
	case string:
		if p := n.pattern; p != nil {
			w.match(p, v)
		}
	case []any:
		for i, item := range v {
			own := n.items
			if i < len(n.tuple) {
				own = n.tuple[i]
			}
			for _, sub := range [...]*node{own, n.contains, n.unevaluatedItems} {
				if path, ok = w.rehearse(sub, item, depth+1); !ok {
					return append(path, strconv.Itoa(i)), false
				}
			}
		}
	case map[string]any:
		for key, member := range v {
			if path, ok = w.rehearseMember(n, key, member, depth+1); !ok {
				return append(path, key), false
			}
		}
	}
	return nil, w.stopped == ""
}

func (w *walker) rehearseMember(n *node, key string, v any, depth int) (path []string, ok bool) {
	subs := []*node{n.properties[key]}
	if n.patterns != nil {
		subs = w.byName(n, key)
	}
	if len(subs) == 0 || subs[0] == nil {
		subs = []*node{n.additional, n.unevaluated}
	}
	for _, sub := range subs {
		if path, ok = w.rehearse(sub, v, depth); !ok {
			return path, false
		}
	}
	if n.propertyNames != nil {
		return w.rehearse(n.propertyNames, key, depth)
	}
	return nil, w.stopped == ""
}

// cost is the steps, beyond one, that n's own keywords take on v.
func (n *node) cost(v any) int {
	steps := 0
	switch v := v.(type) {
	case string:
		steps = len(v) / 512
	case json.Number:
		if len(n.rules) > 1 && !fitsFloat(v) {
			steps = 1 + len(v)/32
		}
	case []any:
		steps = len(v) / 16
	case map[string]any:
		steps = len(v)/8 + len(n.required) + len(n.properties)/32
		for _, d := range n.dependencies {
			steps += 1 + len(d.keys)
		}
	}
	for _, r := range n.rules {
		switch options, _ := r.value.([]any); r.keyword {
		case "enum", "const", "uniqueItems":
			// Comparing numbers costs far more than comparing text.
			numbers := 0
			size := eachNumber(v, func(json.Number) { numbers++ })
			steps += size/64 + len(options)/64 + numbers*len(options)/2
		}
	}
	return steps
}
