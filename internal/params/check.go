package params

import (
	"strings"

	"osbproxy/internal/jsonval"
)

// Checked is the verdict on the parameters of a provision or a bind.
type Checked struct {
	// Values are the parameters to send.
	Values map[string]any
	// Rewritten is set where Values differ from the request's.
	Rewritten  bool
	Validation Validation
	Warnings   []string
	// Faults, if any, refuse the request. After the first 20 comes one line
	// that says how many more there are. Refusal holds them as one description.
	Faults  []string
	Refusal string
}

// Check converts the requested parameters, lays them over the operator's
// defaults, and validates the result.
func Check(requested, defaults map[string]any, s *Schema, r Rules) Checked {
	w := new(walker)
	c := Checked{Values: requested, Validation: outcome(s, r.Validation)}
	if r.Convert {
		c.Values, c.Rewritten = w.convertObject(requested, place{own: s.top()}, 1)
	}
	if len(defaults) > 0 {
		c.Values = Merge(defaults, c.Values)
		c.Rewritten = !jsonval.Equal(c.Values, requested)
	}

	var refused, broken, undeclared []fault
	if c.Validation == Passed {
		if broken = w.validate(s, c.Values); broken != nil {
			c.Validation = Failed
		}
	}
	if r.Undeclared != Ignore {
		undeclared = w.undeclared(requested, s)
	}
	c.Warnings = w.notices(s, c.Validation)
	if r.Validation != Warn {
		refused = broken
	} else if broken != nil {
		c.Warnings = append(c.Warnings, invalid(w.describe(broken, s, c.Values)))
	}
	if r.Undeclared == Strict {
		refused = append(refused, undeclared...)
	} else if undeclared != nil {
		c.Warnings = append(c.Warnings, "The broker may ignore some keys: "+strings.Join(w.describe(undeclared, s, c.Values), "; ")+".")
	}
	if refused != nil {
		c.Validation, c.Faults = Failed, w.describe(refused, s, c.Values)
		c.Refusal = invalid(c.Faults)
	}
	return c
}

// undeclared finds the keys that an open schema lets through without declaring
// them. The operator's defaults are not looked at: a user can't mend those.
func (w *walker) undeclared(requested map[string]any, s *Schema) []fault {
	if !s.validates() || s.silent {
		return nil
	}
	var found []fault
	for key := range requested {
		if _, named := s.named[key]; !named && !w.admits(s.root, key) && !w.forbids(s.root, key) {
			found = append(found, fault{[]string{key}, &breach{rule: "is not declared by the plan's schema", sort: unknownKey}})
		}
	}
	return found
}
