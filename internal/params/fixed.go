package params

import (
	"maps"
	"slices"

	"osbproxy/internal/jsonval"
)

// verdict is how a value that can't be updated stands to the applied one.
type verdict uint8

const (
	matches verdict = iota
	differs
	becomesBaseline
)

// judge settles a fixed key or member, and records what it found.
func (d *decider) judge(path []string, v, applied any, known, unconfirmed bool) verdict {
	equal := known && d.same(v, applied, path...)
	if equal && len(d.in.Withheld) == 0 && !unconfirmed {
		return matches
	}
	name := joinPath(path)
	switch {
	case equal && !unconfirmed:
		d.ended = append(d.ended, name)
		return matches
	case known && unconfirmed, !known && (d.in.Adopted || unconfirmed) && d.createdWith(path):
		d.ended = append(d.ended, name)
		if !equal {
			d.learnt = append(d.learnt, name)
		}
		return becomesBaseline
	}
	if before, ok := d.in.Withheld[name]; !ok || !jsonval.Equal(before, v) {
		d.fresh = append(d.fresh, name)
	}
	if d.withheld == nil {
		d.out.Withheld = map[string]any{}
	}
	d.withheld, d.out.Withheld[name] = append(d.withheld, name), v
	if _, isKey := d.in.Requested[name]; len(path) > 1 && !isKey {
		d.out.Decisions[name] = Withheld
	}
	return differs
}

// createdWith reports whether a provision could have set a path: the create
// schema names it, or names nothing there.
func (d *decider) createdWith(path []string) bool {
	n := d.top.fallback
	if len(path) == 1 {
		return !d.in.Create.filters() || d.names(n, path[0]) && !d.forbids(n, path[0])
	}
	for _, key := range path[:len(path)-1] {
		n = d.member(n, key)
	}
	last := path[len(path)-1]
	return !d.forbids(n, last) && (d.names(n, last) || !d.namesSome(n))
}

func (w *walker) namesSome(n *node) bool {
	return n != nil && (len(n.properties)+len(n.patterns) > 0 ||
		slices.ContainsFunc(n.applied(), func(sub *node) bool { return w.spend(1) && w.namesSome(sub) }))
}

// sifted is a requested value with its fixed members dealt with.
type sifted struct {
	// send lacks the fixed members, and apply has their applied values.
	send, apply any
	// learnt is set where apply has a new baseline in it.
	learnt bool
	// onlyWithheld is set where a member is withheld and none can be sent.
	onlyWithheld bool
}

func (d *decider) sift(key string, v, applied any, unconfirmed bool) sifted {
	object, isObject := v.(map[string]any)
	if !isObject || d.always.names(key) {
		return sifted{send: v, apply: v}
	}
	var s sifted
	before := len(d.withheld)
	// walk returns an object as it is sent and as it is applied.
	var walk func(n *node, path []string, object, held map[string]any) (send, apply map[string]any)
	walk = func(n *node, path []string, object, held map[string]any) (send, apply map[string]any) {
		if n == nil {
			return object, object
		}
		send, apply = make(map[string]any, len(object)), make(map[string]any, len(object))
		for name, member := range held {
			if !unconfirmed && d.isFixed(n, path, name) {
				apply[name] = member
			}
		}
		for name, member := range object {
			old, known := held[name]
			if d.isFixed(n, path, name) {
				if d.judge(append(slices.Clip(path), name), member, old, known, unconfirmed) == becomesBaseline {
					apply[name], s.learnt = member, true
				}
				continue
			}
			send[name], apply[name] = member, member
			if inner, ok := member.(map[string]any); ok {
				heldInner, _ := old.(map[string]any)
				send[name], apply[name] = walk(d.inner(n, path, name), append(slices.Clip(path), name), inner, heldInner)
			}
		}
		return send, apply
	}
	held, _ := applied.(map[string]any)
	send, apply := walk(d.member(d.top.own, key), []string{key}, object, held)
	s.send, s.apply, s.onlyWithheld = send, apply, len(send) == 0 && len(d.withheld) > before
	return s
}

func (d *decider) isFixed(n *node, path []string, name string) bool {
	return d.forbids(n, name) && !d.always.namesPath(append(slices.Clip(path), name))
}

// inner gives the schema that filters inside a member. An action goes whole.
func (d *decider) inner(n *node, path []string, name string) *node {
	if len(d.always) > 0 && d.always.namesPath(append(slices.Clip(path), name)) {
		return nil
	}
	return d.member(n, name)
}

// unfixed takes the fixed members out of a key's applied value.
func (d *decider) unfixed(key string, v any) any {
	if _, isObject := v.(map[string]any); !isObject || d.always.names(key) {
		return v
	}
	return d.strip(d.member(d.top.own, key), []string{key}, v)
}

func (d *decider) strip(n *node, path []string, v any) any {
	object, isObject := v.(map[string]any)
	if !isObject || n == nil {
		return v
	}
	kept := maps.Clone(object)
	for name, member := range object {
		if d.isFixed(n, path, name) {
			delete(kept, name)
		} else if _, ok := member.(map[string]any); ok {
			kept[name] = d.strip(d.inner(n, path, name), append(slices.Clip(path), name), member)
		}
	}
	return kept
}
