package params

import (
	"maps"
	"slices"
	"strconv"
)

// spot is a place with the path that leads to it. Items are named by index.
type spot struct {
	place
	path []string
}

func (s spot) below(step string) []string { return append(slices.Clip(s.path), step) }

// into enters a member. Nothing is filtered inside an action.
func (d *decider) into(parent spot, key string) spot {
	path := parent.below(key)
	if d.always.namesPath(path) {
		return spot{path: path}
	}
	return spot{d.enter(parent.place, key), path}
}

func (d *decider) intoItem(parent spot, i int) spot {
	return spot{d.enterItem(parent.place, i), parent.below(strconv.Itoa(i))}
}

func (d *decider) isFixed(parent spot, key string) bool {
	return d.forbids(parent.own, key) && !d.always.namesPath(parent.below(key))
}

// hasMembers reports whether there is an object anywhere in v.
func hasMembers(v any) bool {
	if items, ok := v.([]any); ok {
		return slices.ContainsFunc(items, hasMembers)
	}
	_, ok := v.(map[string]any)
	return ok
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

// sifter takes the fixed members out of one key's value.
type sifter struct {
	*decider
	unconfirmed, newBaseline bool
}

func (d *decider) sift(key string, v, applied any, unconfirmed bool) sifted {
	if !hasMembers(v) {
		return sifted{send: v, apply: v}
	}
	s, before := sifter{decider: d, unconfirmed: unconfirmed}, len(d.withheld)
	send, apply := s.value(d.into(spot{place: d.top}, key), v, applied)
	object, isObject := send.(map[string]any)
	return sifted{send, apply, s.newBaseline, isObject && len(object) == 0 && len(d.withheld) > before}
}

func (s *sifter) value(at spot, v, applied any) (send, apply any) {
	if at.own == nil {
		return v, v
	}
	items, isList := v.([]any)
	if !isList {
		object, _ := v.(map[string]any)
		held, _ := applied.(map[string]any)
		return s.object(at, object, held)
	}
	held, _ := applied.([]any)
	sendItems, applyItems := slices.Clone(items), slices.Clone(items)
	for i, item := range items {
		var old any
		if i < len(held) {
			old = held[i]
		}
		if hasMembers(item) {
			sendItems[i], applyItems[i] = s.value(s.intoItem(at, i), item, old)
		}
	}
	return sendItems, applyItems
}

func (s *sifter) object(at spot, object, held map[string]any) (send, apply map[string]any) {
	send, apply = make(map[string]any, len(object)), make(map[string]any, len(object))
	for key, member := range held {
		if !s.unconfirmed && s.isFixed(at, key) {
			apply[key] = member
		}
	}
	for key, member := range object {
		switch old, known := held[key]; {
		case s.isFixed(at, key):
			if s.judge(at, key, member, old, known, s.unconfirmed) == becomesBaseline {
				apply[key], s.newBaseline = member, true
			}
		case hasMembers(member):
			send[key], apply[key] = s.value(s.into(at, key), member, old)
		default:
			send[key], apply[key] = member, member
		}
	}
	return send, apply
}

// unfixed takes the fixed members out of a key's applied value.
func (d *decider) unfixed(key string, v any) any {
	if !hasMembers(v) {
		return v
	}
	return d.strip(d.into(spot{place: d.top}, key), v)
}

func (d *decider) strip(at spot, v any) any {
	if at.own == nil {
		return v
	}
	if items, isList := v.([]any); isList {
		kept := slices.Clone(items)
		for i, item := range items {
			if hasMembers(item) {
				kept[i] = d.strip(d.intoItem(at, i), item)
			}
		}
		return kept
	}
	object, _ := v.(map[string]any)
	kept := maps.Clone(object)
	for key, member := range object {
		if d.isFixed(at, key) {
			delete(kept, key)
		} else if hasMembers(member) {
			kept[key] = d.strip(d.into(at, key), member)
		}
	}
	return kept
}
