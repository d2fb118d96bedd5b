// Package params decides what becomes of a request's parameters: it converts
// them, validates them, and chooses which keys of an update are forwarded.
//
// It does no I/O and changes none of its arguments. No message that it makes
// holds a parameter's value.
package params

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"osbproxy/internal/jsonval"
)

// Schema is a compiled parameter schema, safe for concurrent use. A nil
// *Schema is "no schema", and every method works on it.
type Schema struct {
	root     *node // nil if unusable
	unusable string
	keysOnly bool // made by FromKeys

	named       map[string]bool // the keys named at the top level, and whether each is updatable
	updatable   []string        // the updatable ones, sorted
	required    []string        // keys that every body needs
	mentioned   map[string]bool // keys whose presence some rule looks at
	silent      bool            // it declares no key and forbids none
	conditional bool            // adding a key can make a body valid

	classic engine // nil where gojsonschema can't be used
	modern  func() (modernEngine, error)
}

// Compile reads a JSON Schema of draft 4, 6, 7, 2019-09 or 2020-12. It returns
// nil for empty input or null, and never fails: see Unusable.
func Compile(raw []byte) *Schema {
	if len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	doc, err := jsonval.ParseLenient(raw)
	if err != nil {
		return &Schema{unusable: err.Error()}
	}
	if doc == nil {
		return nil
	}
	root, suitsClassic, err := parseSchema(doc)
	if err != nil {
		return &Schema{unusable: err.Error()}
	}
	s := index(root)
	if !s.Usable() {
		return s
	}
	// Most schemas never meet an invalid request, so they never pay for this.
	s.modern = sync.OnceValues(func() (modernEngine, error) { return compileModern(root) })
	if suitsClassic {
		if classic, err := compileClassic(root); err == nil {
			s.classic = classic
			return s
		}
	}
	if _, err := s.modern(); err != nil {
		return &Schema{unusable: "it is not valid JSON Schema: " + clip(err.Error(), maxTextLength)}
	}
	return s
}

// FromKeys stands in for an update schema: exactly these keys are updatable.
// It gives them no types and validates nothing.
func FromKeys(keys []string) *Schema {
	root := &node{properties: map[string]*node{}}
	for _, key := range keys {
		root.properties[key] = &node{}
	}
	s := index(root)
	s.keysOnly, s.silent = true, false
	return s
}

// Unusable says why the schema can't be used, or is "".
func (s *Schema) Unusable() string {
	if s == nil {
		return ""
	}
	return s.unusable
}

// Usable reports whether there is a schema, and one that can be used.
func (s *Schema) Usable() bool { return s.top() != nil }

// Declares reports whether the schema names a top-level key, outright or by a
// pattern. An open additionalProperties doesn't count.
func (s *Schema) Declares(key string) bool { return new(walker).names(s.top(), key) }

func (s *Schema) top() *node {
	if s == nil {
		return nil
	}
	return s.root
}

// filters reports whether the schema tells some keys from others.
func (s *Schema) filters() bool { return s.Usable() && !s.silent }

// index works out once what every update asks about the top level.
func index(root *node) *Schema {
	s := &Schema{root: root, named: map[string]bool{}, mentioned: map[string]bool{}, silent: true}
	for _, n := range reach(root, (*node).applied) {
		for key := range n.properties {
			s.named[key] = true
		}
		for _, key := range n.requires() {
			s.named[key] = true
		}
		if len(s.named) > 0 || len(n.patterns) > 0 || n.additional.refuses() || n.unevaluated.refuses() || n.banned() != nil {
			s.silent = false
		}
	}
	for _, n := range reach(root, (*node).conjuncts) {
		if !n.refOnly {
			s.required = append(s.required, n.required...)
		}
	}
	slices.Sort(s.required)
	s.required = slices.Compact(s.required)
	for _, n := range reach(root, (*node).inPlace) {
		for _, key := range n.requires() {
			s.mentioned[key] = true
		}
		if n.condition != nil {
			for key := range n.condition.properties {
				s.mentioned[key] = true
			}
		}
		s.conditional = s.conditional || n.isConditional()
	}
	w := new(walker)
	for _, key := range slices.Sorted(maps.Keys(s.named)) {
		if s.named[key] = w.admits(root, key); s.named[key] {
			s.updatable = append(s.updatable, key)
		}
	}
	if w.stopped != "" {
		return &Schema{unusable: "its keys take too long to work out: it has too many branches, or a pattern that backtracks"}
	}
	return s
}

// Updatable reports whether an update schema lets a top-level key change.
func (s *Schema) Updatable(key string) bool { return new(walker).updatable(s, key) }

func (w *walker) updatable(s *Schema, key string) bool {
	if !s.filters() {
		return true
	}
	if updatable, ok := s.named[key]; ok {
		return updatable
	}
	return w.admits(s.root, key)
}

// KeySummary says what a plan lets an update change.
type KeySummary struct {
	// Fixed includes nested paths such as data.edition, with * for the items of
	// a list. UpdateOnly are the updatable keys that the create schema
	// doesn't name.
	Updatable, Fixed, UpdateOnly []string
	// All is set where every key is updatable.
	All bool
}

// Summarize sorts the keys that a plan's schemas name.
func Summarize(create, update *Schema, alwaysSend []string) KeySummary {
	w, always := new(walker), actions(alwaysSend)
	keys := map[string]bool{}
	for _, s := range []*Schema{create, update} {
		if s.Usable() {
			maps.Copy(keys, s.named)
		}
	}
	for _, name := range always {
		if len(splitAction(name)) == 1 {
			keys[name] = true
		}
	}
	var sum KeySummary
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !always.names(key) && !w.updatable(update, key) {
			sum.Fixed = append(sum.Fixed, key)
			continue
		}
		sum.Updatable = append(sum.Updatable, key)
		if create.Usable() && w.names(update.top(), key) && !w.names(create.root, key) {
			sum.UpdateOnly = append(sum.UpdateOnly, key)
		}
		if !always.names(key) {
			sum.Fixed = w.fixedPaths(sum.Fixed, place{update.top(), create.top()}, []string{key}, always)
		}
	}
	sum.All = !update.filters() || len(sum.Fixed) == 0 && update.root.admitsAnyKey()
	return sum
}

// fixedPaths appends the members that the update schema forbids below path,
// whose last key is a member of parent.
func (w *walker) fixedPaths(found []string, parent place, path []string, always actions) []string {
	const deepest, most = 8, 1000 // a recursive schema has paths without end
	at := w.enter(parent, path[len(path)-1])
	if at.own == nil || len(path) > deepest || len(found) > most {
		return found
	}
	for range deepest {
		if items := w.enterItem(at, 0); items.own != nil {
			at, path = items, append(slices.Clip(path), "*")
		}
	}
	members := append(at.own.keys(), at.fallback.keys()...)
	slices.Sort(members)
	for _, key := range slices.Compact(members) {
		switch below := append(slices.Clip(path), key); {
		case !w.spend(stepsPerShape), always.namesPath(below):
		case w.forbids(at.own, key):
			found = append(found, joinPath(below))
		default:
			found = w.fixedPaths(found, at, below, always)
		}
	}
	return found
}
