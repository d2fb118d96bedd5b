package params

import (
	"fmt"
	"slices"
	"strings"
)

// report turns what was withheld, learnt and found invalid into warnings or a refusal.
func (d *decider) report(faults []fault) {
	d.out.Warnings = d.notices(d.in.Schema, d.out.Validation)
	var refusal []string
	d.learnt = slices.DeleteFunc(d.learnt, func(path string) bool {
		key := splitPath(path)[0]
		return d.out.Decisions[key] == Required && path == joinPath([]string{key})
	})
	if len(d.learnt) > 0 {
		slices.Sort(d.learnt)
		d.out.Unchanged = slices.DeleteFunc(d.out.Unchanged, func(key string) bool {
			return inSorted(d.learnt, joinPath([]string{key}))
		})
		d.out.Warnings = append(d.out.Warnings, d.fixedList(d.learnt)+
			" cannot be changed after creation and was not forwarded; the value given is taken to be the one that the instance already has.")
	}
	if len(d.withheld) > 0 {
		slices.Sort(d.withheld)
		subject := d.fixedList(d.withheld) + " cannot be changed after creation"
		pointless := len(d.fresh) > 0 && !d.asks && !d.in.OtherChange && !d.in.PlanChanged
		switch mode := d.in.Rules.Undeclared; {
		case mode == Ignore:
		case mode == Strict:
			refusal = append(refusal, subject+". "+d.canUpdate())
			d.refuseWithheld()
		case pointless:
			refusal = append(refusal, subject+", and nothing else in this update differs. "+d.canUpdate())
			d.refuseWithheld()
		default:
			d.out.Warnings = append(d.out.Warnings, subject+" and was not forwarded.")
		}
	}
	if faults != nil {
		lines := d.describe(slices.Clone(faults), d.in.Schema, d.out.Forward)
		if d.in.Rules.Validation == Warn {
			d.out.Warnings = append(d.out.Warnings, invalid(lines))
		} else {
			refusal = append(refusal, invalid(lines))
			d.out.Faults = append(d.out.Faults, lines...)
			for _, f := range faults {
				if len(f.path) > 0 {
					d.out.RefusedKeys = append(d.out.RefusedKeys, f.path[0])
				}
			}
		}
	}
	slices.Sort(d.out.RefusedKeys)
	d.out.RefusedKeys, d.out.Refusal = slices.Compact(d.out.RefusedKeys), strings.Join(refusal, " ")
}

func (d *decider) refuseWithheld() {
	d.out.RefusedKeys = slices.Clone(d.withheld)
	for _, path := range d.withheld[:min(len(d.withheld), maxListed)] {
		d.out.Faults = append(d.out.Faults, d.fixedName(path)+": cannot be changed after creation")
	}
	if more := len(d.withheld) - maxListed; more > 0 {
		d.out.Faults = append(d.out.Faults, fmt.Sprintf("and %d more", more))
	}
}

func (d *decider) fixedList(paths []string) string { return listOf(paths, d.fixedName) }

// fixedName shows a withheld path, with a hint if nothing knows its key.
func (d *decider) fixedName(path string) string {
	key := splitPath(path)[0]
	if path != joinPath([]string{key}) {
		return clip(path, maxTextLength)
	}
	if d.in.Held[key].Known || d.names(d.top.fallback, key) || d.names(d.top.own, key) {
		return clip(key, maxKeyLength)
	}
	return clip(key, maxKeyLength) + suggest(key, d.in.Schema.updatable)
}

func (d *decider) canUpdate() string {
	plan := "This plan"
	if d.in.PlanName != "" {
		plan = "Plan " + quote(d.in.PlanName)
	}
	keys := slices.Concat(d.in.Schema.updatable, d.in.Rules.AlwaysSend)
	for _, n := range reach(d.top.own, (*node).applied) {
		for _, p := range n.patterns {
			if !d.fixed(p.schema) {
				keys = append(keys, "keys matching "+p.pattern.source)
			}
		}
	}
	slices.Sort(keys)
	switch keys = slices.Compact(keys); {
	case len(keys) > 0:
		return plan + " can update: " + ListKeys(keys) + "."
	case d.top.own.admitsAnyKey():
		return plan + " can update other keys."
	}
	return plan + " can update no parameters."
}
