package params

import (
	"slices"
	"time"
)

const (
	// maxSteps bounds the time and memory of one request. A step is about one
	// value meeting one subschema.
	maxSteps      = 350_000
	stepsPerShape = 2
)

// walker asks questions of schemas on one request's budget. Once that is spent
// it has stopped, and its answers change and withhold nothing.
type walker struct {
	steps    int
	matching time.Duration
	// expanded and failedAliases are the cost of reading text as YAML.
	expanded, failedAliases int
	// stopped says why the budget ran out, as a rule of a fault.
	stopped string
}

func (w *walker) spend(steps int) bool {
	if w.steps += steps; w.steps > maxSteps && w.stopped == "" {
		w.stopped = "is too large or too deeply nested to be checked against this schema"
	}
	return w.stopped == ""
}

// place is a position in a value, as the schema in force sees it, and as the
// schema does that is asked where the first gives no type.
type place struct{ own, fallback *node }

func (p place) empty() bool { return p.own == nil && p.fallback == nil }

func (p place) types() typeSet {
	for _, n := range [...]*node{p.own, p.fallback} {
		if n != nil && n.types&^typeGiven != 0 {
			return n.types
		}
	}
	return 0
}

func (w *walker) enter(p place, key string) place {
	return place{w.member(p.own, key), w.member(p.fallback, key)}
}

func (w *walker) enterItem(p place, i int) place {
	return place{w.item(p.own, i), w.item(p.fallback, i)}
}

// member gives what n says about the value of a key.
func (w *walker) member(n *node, key string) *node {
	if n != nil && n.simple() && n.patterns == nil && n.unevaluated == nil {
		if sub, ok := n.properties[key]; ok {
			return sub
		}
		return n.additional
	}
	return w.descend(n, func(n *node) []*node {
		subs := w.byName(n, key)
		switch {
		case subs != nil:
		case n.additional != nil:
			subs = append(subs, n.additional)
		case n.unevaluated != nil && !w.names(n, key):
			subs = append(subs, n.unevaluated)
		}
		return subs
	})
}

// item gives what n says about the element at an index.
func (w *walker) item(n *node, i int) *node {
	return w.descend(n, func(n *node) []*node {
		switch {
		case i < len(n.tuple):
			return []*node{n.tuple[i]}
		case n.items != nil:
			return []*node{n.items}
		case n.unevaluatedItems != nil && n.simple():
			return []*node{n.unevaluatedItems}
		}
		return nil
	})
}

// byName lists n's own subschemas for a key, from properties and patternProperties.
func (w *walker) byName(n *node, key string) []*node {
	var subs []*node
	if sub, ok := n.properties[key]; ok {
		subs = append(subs, sub)
	}
	for _, p := range n.patterns {
		if w.spend(1) && w.match(p.pattern, key) {
			subs = append(subs, p.schema)
		}
	}
	return subs
}

// descend gathers what pick finds in n and its combinators into one node with
// the same logic. Where only some branches speak of the part, or a condition
// does, they go into maybe: they can give a type but forbid nothing.
func (w *walker) descend(n *node, pick func(*node) []*node) *node {
	if n == nil || n.never || w.stopped != "" {
		return nil
	}
	all := pick(n)
	var maybe []*node
	each := func(subs []*node) (found []*node) {
		for _, sub := range subs {
			if !w.spend(1) {
				return nil
			}
			if part := w.descend(sub, pick); part != nil {
				found = append(found, part)
			}
		}
		return found
	}
	all = append(all, each(n.conjuncts())...)
	for _, branches := range [...][]*node{n.anyOf, n.oneOf} {
		if found := each(branches); len(found) < len(branches) {
			maybe = append(maybe, found...)
		} else if found != nil {
			all = append(all, w.shape(&node{anyOf: found}))
		}
	}
	maybe = append(maybe, each(n.maybe)...)
	switch {
	case len(all)+len(maybe) == 0:
		return nil
	case len(all) == 1 && maybe == nil:
		return all[0]
	}
	return w.shape(&node{allOf: all, maybe: maybe})
}

func (w *walker) shape(n *node) *node {
	w.spend(stepsPerShape)
	n.inferTypes()
	return n
}

// names reports whether n names a key, outright or by a pattern.
func (w *walker) names(n *node, key string) bool {
	if n == nil {
		return false
	}
	return w.byName(n, key) != nil || w.requires(n, key) ||
		slices.ContainsFunc(n.applied(), func(sub *node) bool { return w.spend(1) && w.names(sub, key) })
}

// requires reports whether n itself requires a key, always or beside another.
func (w *walker) requires(n *node, key string) bool {
	w.spend(len(n.dependencies) / 16)
	return inSorted(n.required, key) || slices.ContainsFunc(n.dependencies, func(d dependency) bool { return inSorted(d.keys, key) })
}

func inSorted(keys []string, key string) bool {
	_, found := slices.BinarySearch(keys, key)
	return found
}

// admits reports whether n declares a key, and not as false or readOnly.
func (w *walker) admits(n *node, key string) bool {
	return w.declares(n, key) && !w.bars(n, key, false) || w.stopped != ""
}

func (w *walker) declares(n *node, key string) bool {
	subs := w.byName(n, key)
	switch {
	case subs != nil:
	case w.requires(n, key):
		return true
	case n.additional != nil:
		subs = []*node{n.additional}
	case n.unevaluated != nil:
		subs = []*node{n.unevaluated}
	}
	return slices.ContainsFunc(subs, func(sub *node) bool { return !w.fixed(sub) }) ||
		slices.ContainsFunc(n.applied(), func(sub *node) bool { return w.spend(1) && w.declares(sub, key) })
}

// forbids reports whether no object that n accepts may set a key.
func (w *walker) forbids(n *node, key string) bool {
	return n != nil && w.bars(n, key, true) && w.stopped == ""
}

// bars reports whether every way through n declares a key false or readOnly or,
// if closed counts, leaves it out of a closed object.
func (w *walker) bars(n *node, key string, closed bool) bool {
	if n.not != nil && !w.spend(len(n.not.anyOf)) {
		return false
	}
	subs := w.byName(n, key)
	if slices.ContainsFunc(subs, w.fixed) || slices.Contains(n.banned(), key) {
		return true
	}
	if closed && subs == nil && (n.additional.refuses() || n.additional == nil && n.unevaluated.refuses() && !w.declares(n, key)) {
		return true
	}
	return w.everyWay(n, func(sub *node) bool {
		noObject := sub.types != 0 && !sub.types.has(typeObject)
		return closed && noObject || w.bars(sub, key, closed)
	})
}

// fixed reports whether a member with this schema can't be set.
func (w *walker) fixed(n *node) bool {
	return n.never || n.readOnly || w.everyWay(n, w.fixed)
}

// everyWay reports whether each value that n accepts must meet a subschema for
// which holds is true.
func (w *walker) everyWay(n *node, holds func(*node) bool) bool {
	if n.simple() {
		return false
	}
	paid := func(sub *node) bool { return w.spend(1) && holds(sub) }
	inAll := func(branches ...*node) bool {
		return len(branches) > 0 && !slices.ContainsFunc(branches, func(sub *node) bool { return sub == nil || !paid(sub) })
	}
	return slices.ContainsFunc(n.conjuncts(), paid) || inAll(n.anyOf...) || inAll(n.oneOf...) || inAll(n.then, n.otherwise)
}
