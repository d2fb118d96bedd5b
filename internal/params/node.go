package params

import (
	"encoding/json"
	"maps"
	"slices"
)

// node is one subschema, with its references resolved and the differences
// between drafts removed. A nil *node says nothing about a value.
type node struct {
	never    bool // the schema false
	readOnly bool
	// refOnly marks a $ref of draft 7 or earlier. What stands beside it still
	// declares keys and types, but refuses nothing.
	refOnly bool
	// types are those that it admits, through references and combinators too.
	types typeSet
	// rules are the keywords that hold no subschema.
	rules    []rule
	pattern  *pattern
	required []string

	ref, not, condition, then, otherwise *node
	allOf, anyOf, oneOf                  []*node
	// maybe are subschemas that apply to some values only: see walker.descend.
	maybe        []*node
	dependencies []dependency

	properties                             map[string]*node
	patterns                               []patternProperty
	additional, unevaluated, propertyNames *node

	tuple                             []*node
	items, contains, unevaluatedItems *node
}

type rule struct {
	keyword string
	value   any
}

// dependency applies where its key is present. It has either keys or a schema.
type dependency struct {
	key    string
	keys   []string
	schema *node
}

type patternProperty struct {
	pattern *pattern
	schema  *node
}

// typeSet is a set of JSON types. The zero value is "no type given".
type typeSet uint8

const (
	typeNull typeSet = 1 << iota
	typeBoolean
	typeInteger
	typeFraction
	typeString
	typeArray
	typeObject
	typeGiven // set in every given set, so that an empty one differs from none

	typeNumber = typeInteger | typeFraction
)

func typeNamed(name string) typeSet {
	switch name {
	case "null":
		return typeNull
	case "boolean":
		return typeBoolean
	case "integer":
		return typeInteger
	case "number":
		return typeNumber
	case "string":
		return typeString
	case "array":
		return typeArray
	case "object":
		return typeObject
	}
	return 0
}

func typeOf(v any) typeSet {
	switch v := v.(type) {
	case bool:
		return typeBoolean
	case json.Number:
		if _, whole := wholeNumber(string(v)); whole {
			return typeInteger
		}
		return typeFraction
	case string:
		return typeString
	case []any:
		return typeArray
	case map[string]any:
		return typeObject
	}
	return typeNull
}

func (t typeSet) has(other typeSet) bool { return t&other != 0 }

func (t typeSet) and(other typeSet) typeSet {
	if t == 0 || other == 0 {
		return t | other
	}
	return t & other
}

// inferTypes narrows n.types by its subschemas, whose own types must be final.
func (n *node) inferTypes() {
	for _, sub := range n.conjuncts() {
		n.types = n.types.and(sub.types)
	}
	n.types = n.types.and(unionOf(n.anyOf)).and(unionOf(n.oneOf))
	if n.types == 0 {
		if hinted := unionOf(n.maybe); hinted != typeGiven {
			n.types = hinted
		}
	}
}

func unionOf(branches []*node) typeSet {
	var union typeSet
	for _, branch := range branches {
		if branch.types == 0 {
			return 0
		}
		union |= branch.types
	}
	return union
}

// conjuncts are the subschemas that every value must satisfy too.
func (n *node) conjuncts() []*node {
	if n.ref == nil {
		return n.allOf
	}
	return append(slices.Clip(n.allOf), n.ref)
}

// applied are the subschemas through which n can declare a key.
func (n *node) applied() []*node {
	if n.simple() {
		return nil
	}
	return slices.Concat(n.conjuncts(), n.anyOf, n.oneOf, n.maybe)
}

// inPlace are all the subschemas that look at the same value as n.
func (n *node) inPlace() []*node {
	subs := n.applied()
	for _, sub := range [...]*node{n.not, n.condition} {
		if sub != nil {
			subs = append(subs, sub)
		}
	}
	return subs
}

func (n *node) simple() bool {
	return n.ref == nil && len(n.allOf)+len(n.anyOf)+len(n.oneOf)+len(n.maybe) == 0
}

func (n *node) isConditional() bool {
	return len(n.anyOf)+len(n.oneOf)+len(n.dependencies) > 0 || n.condition != nil || n.not != nil ||
		slices.ContainsFunc(n.rules, func(r rule) bool { return r.keyword == "minProperties" })
}

func (n *node) refuses() bool { return n != nil && n.never }

// bare reports whether n has no keyword that refuses a value, but for required.
func (n *node) bare() bool {
	return !n.never && n.simple() && len(n.rules)+len(n.properties)+len(n.patterns)+len(n.dependencies)+len(n.tuple) == 0 &&
		n.pattern == nil && n.not == nil && n.additional == nil && n.unevaluated == nil && n.propertyNames == nil &&
		n.items == nil && n.contains == nil && n.unevaluatedItems == nil
}

// banned are the keys forbidden by {"not": {"required": [KEY]}}, or an anyOf of such.
func (n *node) banned() []string {
	if n.not == nil || n.refOnly {
		return nil
	}
	subs, rest := []*node{n.not}, *n.not
	if rest.anyOf = nil; rest.bare() && rest.required == nil {
		subs = n.not.anyOf
	}
	var keys []string
	for _, sub := range subs {
		if len(sub.required) == 1 && sub.bare() {
			keys = append(keys, sub.required[0])
		}
	}
	return keys
}

// requires lists the keys that n itself requires, always or beside another.
func (n *node) requires() []string {
	keys := slices.Clip(n.required)
	for _, d := range n.dependencies {
		keys = append(keys, d.keys...)
	}
	return keys
}

// keys lists the members that n names, in no order and with repeats.
func (n *node) keys() []string {
	var keys []string
	for _, sub := range reach(n, (*node).applied) {
		keys = slices.AppendSeq(keys, maps.Keys(sub.properties))
	}
	return keys
}

// admitsAnyKey reports whether n has an explicit additionalProperties that isn't false.
func (n *node) admitsAnyKey() bool {
	return slices.ContainsFunc(reach(n, (*node).applied), func(sub *node) bool {
		return sub.additional != nil && !sub.additional.never || sub.unevaluated != nil && !sub.unevaluated.never
	})
}

// reach lists from and every node that next leads to, each once.
func reach(from *node, next func(*node) []*node) []*node {
	if from == nil {
		return nil
	}
	found, seen := []*node{from}, map[*node]bool{from: true}
	for i := 0; i < len(found); i++ {
		for _, sub := range next(found[i]) {
			if !seen[sub] {
				seen[sub] = true
				found = append(found, sub)
			}
		}
	}
	return found
}
