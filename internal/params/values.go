package params

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"osbproxy/internal/yamldoc"
)

// Values are parameters written in YAML, with each scalar kept as typed until
// a schema says what it is. The zero value is empty.
type Values struct{ root *yamldoc.Node }

// NewValues takes a map of parameters, or nil for none.
func NewValues(n *yamldoc.Node) (Values, error) {
	if n == nil {
		return Values{}, nil
	}
	v, err := n.Value()
	switch {
	case err != nil:
		return Values{}, err
	case v == nil:
		return Values{}, nil
	case n.Kind != yamldoc.Map:
		return Values{}, errors.New("values must be a map of parameter names to values, such as \"size: 20\"")
	case !new(walker).fits(n, 1):
		return Values{}, errors.New("the values are larger than 2 MiB or nested more than 64 levels deep")
	}
	return Values{n}, nil
}

// Over lays v over base: objects merge, all else replaces.
func (v Values) Over(base Values) Values { return Values{mergeNodes(base.root, v.root)} }

func mergeNodes(base, over *yamldoc.Node) *yamldoc.Node {
	if over == nil {
		return base
	}
	if base == nil || base.Kind != yamldoc.Map || over.Kind != yamldoc.Map {
		return over
	}
	merged := &yamldoc.Node{Kind: yamldoc.Map, Line: over.Line, Fields: slices.Clone(base.Fields)}
	at := make(map[string]int, len(base.Fields))
	for i, field := range base.Fields {
		at[field.Key] = i
	}
	for _, field := range over.Fields {
		if i, ok := at[field.Key]; ok {
			merged.Fields[i].Value = mergeNodes(base.Fields[i].Value, field.Value)
		} else {
			merged.Fields = append(merged.Fields, field)
		}
	}
	return merged
}

// Resolve gives the values their types, led by the schema and else by YAML 1.2.
// It returns nil if there are none.
func (v Values) Resolve(s *Schema) map[string]any {
	if v.root == nil || len(v.root.Fields) == 0 {
		return nil
	}
	resolved, _ := new(walker).resolve(v.root, place{own: s.top()}, 1) // NewValues has read every scalar
	object, _ := resolved.(map[string]any)
	return object
}

// resolve fails on a scalar that JSON can't hold, such as 1e999999.
func (w *walker) resolve(n *yamldoc.Node, at place, depth int) (any, bool) {
	var ok bool
	switch n.Kind {
	case yamldoc.List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			if items[i], ok = w.resolve(item, w.enterItem(at, i), depth+1); !ok {
				return nil, false
			}
		}
		return items, true
	case yamldoc.Map:
		object := make(map[string]any, len(n.Fields))
		for _, field := range n.Fields {
			if object[field.Key], ok = w.resolve(field.Value, w.enter(at, field.Key), depth+1); !ok {
				return nil, false
			}
		}
		return object, true
	}
	v, err := n.Value()
	if types := at.types(); n.Plain && types.has(typeString) && (v != nil || err != nil) {
		number, isNumber := v.(json.Number)
		if err != nil || !types.has(typeOf(v)) || isNumber && string(number) != n.Text {
			return n.Text, true
		}
	}
	v, _ = w.convert(v, at, depth)
	return v, err == nil
}

// Merge lays over on base: objects merge, all else replaces.
func Merge(base, over map[string]any) map[string]any {
	if len(base) == 0 {
		return over
	}
	merged := maps.Clone(base)
	for key, v := range over {
		merged[key] = mergeValue(base[key], v)
	}
	return merged
}

func mergeValue(base, over any) any {
	below, _ := base.(map[string]any)
	if above, ok := over.(map[string]any); ok {
		return Merge(below, above)
	}
	return over
}
