package params

import "maps"

// Observed returns the applied values that follow from forwarding a request
// untouched: its own, with the fixed members that it leaves out still in place.
func Observed(requested map[string]any, held map[string]Held, update *Schema) map[string]any {
	d := &decider{top: place{own: update.top()}}
	applied := maps.Clone(requested)
	for key, v := range requested {
		if h := held[key]; !h.Unconfirmed && d.updatable(update, key) {
			applied[key] = d.keepFixed(d.into(spot{place: d.top}, key), v, h.Value)
		}
	}
	return applied
}

func (d *decider) keepFixed(at spot, v, applied any) any {
	object, isObject := v.(map[string]any)
	held, _ := applied.(map[string]any)
	if !isObject || at.own == nil {
		return v
	}
	kept := maps.Clone(object)
	for key, old := range held {
		member, sent := object[key]
		switch fixed := d.isFixed(at, key); {
		case fixed && !sent:
			kept[key] = old
		case sent && !fixed:
			kept[key] = d.keepFixed(d.into(at, key), member, old)
		}
	}
	return kept
}
