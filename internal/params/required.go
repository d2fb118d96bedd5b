package params

import (
	"maps"
	"math/bits"
	"slices"
	"strings"
)

// maxSearched is how many keys the search for an accepted body combines.
const maxSearched = 8

// heldOffer makes a key ready to be filled in from its last confirmed value.
// An action is never replayed.
func (d *decider) heldOffer(key string) (offer, bool) {
	held := d.in.Held[key]
	if !held.Known || held.Unconfirmed || d.always.names(key) {
		return offer{}, false
	}
	applied := d.typed(key, held.Value)
	return offer{key, d.always.unasked(key, d.unfixed(key, applied), nil), applied}, true
}

// heldOffers are the updatable applied keys that the request gave no usable value.
func (d *decider) heldOffers() []offer {
	var offers []offer
	for key := range d.in.Held {
		_, sent := d.out.Forward[key]
		if sent || d.out.Decisions[key] == Unchanged || !d.updatable(d.in.Schema, key) {
			continue
		}
		if o, ok := d.heldOffer(key); ok {
			offers = append(offers, o)
		}
	}
	return offers
}

// complete adds the keys that the update schema needs, and returns the faults
// of what will be forwarded.
func (d *decider) complete() []fault {
	s := d.in.Schema
	d.out.Validation = outcome(s, d.in.Rules.Validation)
	if !s.validates() {
		return nil
	}
	wanted := len(d.out.Forward) > 0
	added := d.requiredOffers()
	var faults []fault
	if d.out.Validation == Passed || s.conditional || !wanted {
		faults = d.validate(s, d.bodyWith(added))
	}
	if faults != nil && s.conditional {
		if more, ok := d.search(added); ok {
			added, faults = more, nil
		}
	}
	if faults != nil && !wanted {
		return nil // an update without parameters is always allowed
	}
	for _, o := range added {
		d.send(o, Required)
	}
	if faults == nil || d.out.Validation != Passed {
		return nil
	}
	d.out.Validation = Failed
	return faults
}

func (d *decider) requiredOffers() []offer {
	var offers []offer
	spare := map[string]offer{}
	for _, o := range d.spare {
		if inSorted(d.in.Schema.required, o.key) {
			spare[o.key] = o
		}
	}
	for _, key := range d.in.Schema.required {
		if _, sent := d.out.Forward[key]; sent {
			continue
		}
		if o, ok := spare[key]; ok {
			offers = append(offers, o)
		} else if v, learnt := d.out.Baseline[key]; learnt {
			offers = append(offers, offer{key, v, v})
		} else if o, ok := d.heldOffer(key); ok {
			offers = append(offers, o)
		}
	}
	return offers
}

func (d *decider) bodyWith(offers []offer) map[string]any {
	if len(offers) == 0 {
		return d.out.Forward
	}
	body := maps.Clone(d.out.Forward)
	for _, o := range offers {
		body[o.key] = o.send
	}
	return body
}

// search looks for unchanged keys that make conditional rules accept the body:
// all of the request's, then the applied ones too, and then, since keys can
// rule each other out, the smallest set of those that the rules look at.
func (d *decider) search(required []offer) ([]offer, bool) {
	s := d.in.Schema
	// A search that runs out of budget has only failed to find anything.
	defer func(stopped string) { d.stopped = stopped }(d.stopped)
	useful := func(offers []offer) []offer {
		offers = slices.DeleteFunc(slices.Clone(offers), func(o offer) bool {
			return inSorted(s.required, o.key) || d.forbids(s.root, o.key)
		})
		slices.SortFunc(offers, func(a, b offer) int { return strings.Compare(a.key, b.key) })
		return offers
	}
	requested := useful(d.spare)
	all := slices.Concat(requested, useful(d.heldOffers()))
	tries := [][]offer{requested, all}

	named := slices.DeleteFunc(slices.Clone(all), func(o offer) bool { return !s.mentioned[o.key] })
	tries = append(tries, named)
	for i := range named {
		tries = append(tries, named[i:i+1])
	}
	named = named[:min(len(named), maxSearched)]
	for size := 2; size <= len(named); size++ {
		for set := range uint(1) << len(named) {
			if bits.OnesCount(set) == size {
				tries = append(tries, subset(named, set))
			}
		}
	}
	for _, try := range tries {
		if offers := slices.Concat(required, try); len(try) > 0 && d.stopped == "" && d.accepts(s, d.bodyWith(offers)) {
			return offers, true
		}
	}
	return nil, false
}

func subset(offers []offer, set uint) []offer {
	var chosen []offer
	for i, o := range offers {
		if set>>i&1 == 1 {
			chosen = append(chosen, o)
		}
	}
	return chosen
}
