package params

import (
	"slices"

	"osbproxy/internal/jsonval"
)

// decider holds one update while it is being decided.
type decider struct {
	walker
	in     Update
	out    Decided
	top    place
	always actions
	// spare are the request's unchanged updatable keys, ready to be sent.
	spare []offer
	// asks is set once a key asks the broker for something.
	asks bool
	// withheld are the paths withheld by this request, and fresh those of them
	// that were not yet recorded with that value.
	withheld, fresh []string
	// ended are the paths whose drift this request ends, and learnt those whose
	// value it made the baseline, unseen by the broker.
	ended, learnt []string
}

// offer is a key as it would be sent, and as the broker would then hold it.
type offer struct {
	key         string
	send, apply any
}

// Decide chooses which keys of an update go to the broker.
func Decide(u Update) Decided {
	d := &decider{in: u, top: place{u.Schema.top(), u.Create.top()}, always: u.Rules.AlwaysSend}
	d.out.Converted, d.out.Withheld = u.Requested, u.Withheld
	if len(u.Requested) == 0 && u.Rules.Send != SendMerged {
		d.out.Warnings = d.notices(u.Schema, "")
		return d.out
	}
	d.out.Decisions = make(map[string]Decision, len(u.Requested))
	d.out.Forward, d.out.Apply = map[string]any{}, map[string]any{}
	d.spare = make([]offer, 0, len(u.Requested))
	if u.Rules.Convert {
		d.out.Converted, _ = d.convertObject(u.Requested, d.top, 1)
	}
	for key, v := range d.out.Converted {
		if d.always.names(key) || d.updatable(u.Schema, key) {
			d.decideUpdatable(key, v)
		} else {
			d.decideFixed(key, v)
		}
	}
	d.settleDrift()
	if u.Rules.Send == SendMerged {
		for _, o := range d.heldOffers() {
			d.send(o, Always)
		}
	}
	faults := d.complete()

	for key := range u.Requested {
		if d.out.Decisions[key] == Unchanged {
			d.out.Unchanged = append(d.out.Unchanged, key)
		}
	}
	slices.Sort(d.out.Unchanged)
	d.out.Rewritten = !jsonval.Equal(d.out.Forward, u.Requested)
	d.report(faults)
	return d.out
}

func (d *decider) send(o offer, why Decision) {
	d.out.Forward[o.key], d.out.Apply[o.key] = o.send, o.apply
	delete(d.out.Baseline, o.key)
	// A required fixed key goes with its applied value, and the requested one
	// stays withheld.
	if d.out.Decisions[o.key] != Withheld {
		d.out.Decisions[o.key] = why
	}
}

// typed converts a stored value, which observe mode or an import may have left as text.
func (d *decider) typed(key string, v any) any {
	if d.in.Rules.Convert && convertible(v) {
		v, _ = d.convert(v, d.enter(d.top, key), 2)
	}
	return v
}

// withDefaults puts the provision's defaults back under a requested object.
func (d *decider) withDefaults(key string, v any) any {
	if _, isObject := v.(map[string]any); !isObject {
		return v
	}
	return mergeValue(d.typed(key, d.in.Defaults[key]), v)
}

// same compares a requested member of parent with the applied one. Text that
// only the create schema converts equals what the provision made of it.
func (d *decider) same(parent spot, key string, v, applied any) bool {
	if jsonval.Equal(v, applied) {
		return true
	}
	if !d.in.Rules.Convert || !convertible(v) {
		return false
	}
	at, depth := place{own: d.member(parent.fallback, key)}, len(parent.path)+2
	v, changed := d.convert(v, at, depth)
	applied, _ = d.convert(applied, at, depth)
	return changed && jsonval.Equal(v, applied)
}

func (d *decider) decideFixed(key string, v any) {
	held := d.in.Held[key]
	v = d.withDefaults(key, v)
	d.out.Decisions[key] = Unchanged
	switch d.judge(spot{place: d.top}, key, v, d.typed(key, held.Value), held.Known, held.Unconfirmed) {
	case differs:
		d.out.Decisions[key] = Withheld
	case becomesBaseline:
		d.baseline(key, v)
	}
}

func (d *decider) baseline(key string, v any) {
	if d.out.Baseline == nil {
		d.out.Baseline = map[string]any{}
	}
	d.out.Baseline[key] = v
}

func (d *decider) decideUpdatable(key string, requested any) {
	held := d.in.Held[key]
	v, applied := d.withDefaults(key, requested), d.typed(key, held.Value)
	parts := d.sift(key, v, applied, held.Unconfirmed)
	o := offer{key, d.always.unasked(key, parts.send, requested), parts.apply}
	action := d.always.asked(key, requested)

	var why Decision
	switch {
	case parts.onlyWithheld:
		// Sending the empty rest would clear members that nobody asked to clear.
		d.out.Decisions[key] = Withheld
		return
	case !held.Known || !d.same(spot{place: d.top}, key, parts.send, d.unfixed(key, applied)):
		why = Changed
	case held.Uncertain || d.in.PlanChanged && d.in.Schema.Usable():
		why = Uncertain
	case action || d.in.Rules.Send == SendAll || d.in.Rules.Send == SendMerged:
		why = Always
	default:
		d.out.Decisions[key] = Unchanged
		d.spare = append(d.spare, o)
		if parts.learnt {
			d.baseline(key, parts.apply)
		}
		return
	}
	d.asks = d.asks || action || why != Always
	d.send(o, why)
}

// settleDrift works out the instance's withheld values after this request. It
// runs before any key is filled in, since only the user's keys end drift.
func (d *decider) settleDrift() {
	if len(d.in.Withheld) == 0 {
		return
	}
	drift := DriftWithout(d.in.Withheld, d.out.Forward)
	for _, path := range d.ended {
		delete(drift, path)
	}
	for _, path := range d.withheld {
		drift[path] = d.out.Withheld[path]
	}
	d.out.Withheld = drift
}
