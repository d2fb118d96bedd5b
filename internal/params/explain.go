package params

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"osbproxy/internal/jsonval"
)

// explainer turns the engine's errors into faults. It reads only their Want
// fields: the Got fields hold values.
type explainer struct {
	rules map[ruleKey]string
	// object is the location of the anyOf around a propertyNames, whose own
	// location the engine goes on to overwrite.
	object []string
}

// ruleKey finds a text again, so that many faults of one rule share it.
type ruleKey struct{ schema, keyword string }

func (x *explainer) faults(found []fault, e *jsonschema.ValidationError) []fault {
	at := e.InstanceLocation
	below := func(keys []string, f fault) []fault {
		for _, key := range keys {
			f.path = append(slices.Clip(at), key)
			found = append(found, f)
		}
		return found
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		for _, cause := range e.Causes {
			found = x.faults(found, cause)
		}
		return found
	case *kind.AnyOf:
		return append(found, x.closest(e)...)
	case *kind.OneOf:
		if k.Subschemas == nil {
			return append(found, x.closest(e)...)
		}
		return append(found, fault{path: at, rule: "must match exactly one of the allowed forms, but matches several"})
	case *kind.Required:
		return below(k.Missing, fault{rule: "is required"})
	case *kind.DependentRequired:
		return below(k.Missing, fault{rule: "is required when " + clip(k.Prop, maxKeyLength) + " is given"})
	case *kind.AdditionalProperties:
		return below(k.Properties, fault{rule: "is not a known key", sort: unknownKey})
	case *kind.FalseSchema:
		return append(found, fault{path: at, rule: "is not allowed", sort: unknownKey})
	case *kind.PropertyNames:
		return append(found, fault{path: x.object, rule: x.keyName(k.Property, e)})
	case *kind.Type:
		rule := x.shared(ruleKey{e.SchemaURL, k.Got}, func() string { return typeRule(k.Want) + ", not " + withArticle(k.Got) })
		return append(found, fault{path: at, rule: rule, sort: wrongType, types: k.Want})
	case *kind.Enum:
		return append(found, fault{path: at, rule: x.shared(ruleKey{e.SchemaURL, "enum"}, func() string { return optionsRule(k.Want) }), sort: wrongOption, options: k.Want})
	case *kind.Const:
		options := []any{k.Want}
		return append(found, fault{path: at, rule: x.shared(ruleKey{e.SchemaURL, "const"}, func() string { return optionsRule(options) }), sort: wrongOption, options: options})
	case *kind.UniqueItems:
		return append(found, fault{path: at, rule: fmt.Sprintf("must not repeat an item (items %d and %d are equal)", k.Duplicates[0], k.Duplicates[1])})
	}
	key := ruleKey{e.SchemaURL, strings.Join(e.ErrorKind.KeywordPath(), "/")}
	return append(found, fault{path: at, rule: x.shared(key, func() string { return limitRule(e.ErrorKind) })})
}

func (x *explainer) shared(key ruleKey, write func() string) string {
	rule, ok := x.rules[key]
	if !ok {
		if x.rules == nil {
			x.rules = map[ruleKey]string{}
		}
		rule = write()
		x.rules[key] = rule
	}
	return rule
}

func (x *explainer) keyName(key string, e *jsonschema.ValidationError) string {
	rule, object := "is not allowed", x.object
	if len(e.Causes) > 0 {
		rule = x.faults(nil, e.Causes[0])[0].rule
	}
	x.object = object
	return "the key name " + quote(key) + " " + rule
}

// closest gives the faults of the branch that the value was most likely meant
// for: the right type first, then no mismatch in a key that picks the branch,
// then the fewest unknown keys, then the fewest faults.
func (x *explainer) closest(e *jsonschema.ValidationError) []fault {
	depth := len(e.InstanceLocation)
	var tied [][]fault
	var best [4]int
	for _, branch := range e.Causes {
		x.object = e.InstanceLocation
		faults := x.faults(nil, branch)
		distance := [4]int{3: len(faults)}
		for _, f := range faults {
			switch below := len(f.path) - depth; {
			case below == 0 && (f.sort == wrongType || f.sort == unknownKey):
				distance[0] = 1
			case below == 1 && len(f.options) == 1:
				distance[1]++
			case f.sort == unknownKey:
				distance[2]++
			}
		}
		if order := slices.Compare(distance[:], best[:]); tied == nil || order < 0 {
			tied, best = [][]fault{faults}, distance
		} else if order == 0 {
			tied = append(tied, faults)
		}
	}
	if tied == nil {
		return []fault{{path: e.InstanceLocation, rule: "must match one of the allowed forms"}}
	}
	return pool(tied)
}

// pool joins branches that each want another type or option at the same path,
// and otherwise takes the first.
func pool(branches [][]fault) []fault {
	joined := branches[0][0]
	joined.types, joined.options = nil, nil
	for _, faults := range branches {
		if len(faults) != 1 || faults[0].sort != joined.sort || !slices.Equal(faults[0].path, joined.path) {
			return branches[0]
		}
		joined.types, joined.options = append(joined.types, faults[0].types...), append(joined.options, faults[0].options...)
	}
	switch {
	case len(branches) == 1:
	case joined.sort == wrongType:
		slices.Sort(joined.types)
		joined.types = slices.Compact(joined.types)
		_, got, _ := strings.Cut(joined.rule, ", not ")
		joined.rule = typeRule(joined.types) + ", not " + got
	case joined.sort == wrongOption:
		joined.rule = optionsRule(joined.options)
	}
	return []fault{joined}
}

func typeRule(types []string) string {
	names := make([]string, len(types))
	for i, name := range types {
		names[i] = withArticle(name)
	}
	return "must be " + strings.Join(names, " or ")
}

func withArticle(typeName string) string {
	switch typeName {
	case "null":
		return typeName
	case "integer", "array", "object":
		return "an " + typeName
	}
	return "a " + typeName
}

func optionsRule(options []any) string {
	text := listOf(options, func(option any) string { return clip(string(jsonval.Encode(option)), maxKeyLength) })
	if len(options) == 1 {
		return "must be " + text
	}
	return "must be one of " + text
}

func limitRule(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return "must have at least " + count(k.Want, "character")
	case *kind.MaxLength:
		return "must have at most " + count(k.Want, "character")
	case *kind.MinItems:
		return "must have at least " + count(k.Want, "item")
	case *kind.MaxItems:
		return "must have at most " + count(k.Want, "item")
	case *kind.MinProperties:
		return "must have at least " + count(k.Want, "key")
	case *kind.MaxProperties:
		return "must have at most " + count(k.Want, "key")
	case *kind.Contains:
		return "must have at least 1 item of the required form"
	case *kind.MinContains:
		return "must have at least " + count(k.Want, "item") + " of the required form"
	case *kind.MaxContains:
		return "must have at most " + count(k.Want, "item") + " of the limited form"
	case *kind.Pattern:
		return "must match the pattern " + clip(k.Want, maxTextLength)
	case *kind.Format:
		return "must be a valid " + k.Want
	}
	return "must not have a form that the schema rules out"
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return clip(r.FloatString(digits), maxKeyLength)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
