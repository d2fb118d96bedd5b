package params

import (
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

// judge settles a fixed member of parent, and records what it found.
func (d *decider) judge(parent spot, key string, v, applied any, known, unconfirmed bool) verdict {
	equal := known && d.same(parent, key, v, applied)
	if equal && len(d.in.Withheld) == 0 && !unconfirmed {
		return matches
	}
	name := joinPath(parent.below(key))
	switch {
	case equal && !unconfirmed:
		d.ended = append(d.ended, name)
		return matches
	case known && unconfirmed, !known && (d.in.Adopted || unconfirmed) && d.createdWith(parent, key):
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
	if _, isKey := d.in.Requested[name]; parent.path != nil && !isKey {
		d.out.Decisions[name] = Withheld
	}
	return differs
}

// createdWith reports whether a provision could have set a member: the create
// schema names it, or names nothing there.
func (d *decider) createdWith(parent spot, key string) bool {
	n := parent.fallback
	return !d.forbids(n, key) && (d.names(n, key) || !d.namesSome(n))
}

func (w *walker) namesSome(n *node) bool {
	return n != nil && (len(n.properties)+len(n.patterns) > 0 ||
		slices.ContainsFunc(n.applied(), func(sub *node) bool { return w.spend(1) && w.namesSome(sub) }))
}
