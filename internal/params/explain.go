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
	rules map[ruleKey]*breach
	// object is the location of the anyOf around a propertyNames, whose own
	// location the engine goes on to overwrite.
	object []string
}

// ruleKey finds a breach again, so that many faults of one rule share it.
type ruleKey struct{ schema, keyword string }

func (x *explainer) faults(found []fault, e *jsonschema.ValidationError) []fault {
	at := e.InstanceLocation
	below := func(keys []string, b *breach) []fault {
		found = slices.Grow(found, len(keys))
		for _, key := range keys {
			found = append(found, fault{append(slices.Clip(at), key), b})
		}
		return found
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		// There can be one for each item of a long list, so each is let go once read.
		found = slices.Grow(found, len(e.Causes))
		for i, cause := range e.Causes {
			found, e.Causes[i] = x.faults(found, cause), nil
		}
		return found
	case *kind.AnyOf:
		return append(found, x.closest(e)...)
	case *kind.OneOf:
		if k.Subschemas == nil {
			return append(found, x.closest(e)...)
		}
		return append(found, fault{at, broke("must match exactly one of the allowed forms, but matches several")})
	case *kind.Required:
		return below(k.Missing, &breach{rule: "is required"})
	case *kind.DependentRequired:
		return below(k.Missing, &breach{rule: "is required when " + clip(k.Prop, maxKeyLength) + " is given"})
	case *kind.AdditionalProperties:
		return below(k.Properties, &breach{rule: "is not a known key", sort: unknownKey})
	case *kind.FalseSchema:
		return append(found, fault{at, x.shared(e, "false", func() *breach { return &breach{rule: "is not allowed", sort: unknownKey} })})
	case *kind.PropertyNames:
		return append(found, fault{x.object, broke(x.keyName(k.Property, e))})
	case *kind.Type:
		return append(found, fault{at, x.shared(e, k.Got, func() *breach { return typeBreach(k.Want, k.Got) })})
	case *kind.Enum:
		return append(found, fault{at, x.shared(e, "enum", func() *breach { return optionBreach(k.Want) })})
	case *kind.Const:
		return append(found, fault{at, x.shared(e, "const", func() *breach { return optionBreach([]any{k.Want}) })})
	case *kind.UniqueItems:
		return append(found, fault{at, broke(fmt.Sprintf("must not repeat an item (items %d and %d are equal)", k.Duplicates[0], k.Duplicates[1]))})
	}
	keyword := strings.Join(e.ErrorKind.KeywordPath(), "/")
	return append(found, fault{at, x.shared(e, keyword, func() *breach { return broke(limitRule(e.ErrorKind)) })})
}

func (x *explainer) shared(e *jsonschema.ValidationError, keyword string, build func() *breach) *breach {
	key := ruleKey{e.SchemaURL, keyword}
	if x.rules[key] == nil {
		x.rules[key] = build()
	}
	return x.rules[key]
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
		return []fault{{e.InstanceLocation, broke("must match one of the allowed forms")}}
	}
	return pool(tied)
}

// pool joins branches that each want another type or option at the same path,
// and otherwise takes the first.
func pool(branches [][]fault) []fault {
	first := branches[0][0]
	if len(branches) == 1 || first.sort != wrongType && first.sort != wrongOption {
		return branches[0]
	}
	var types []string
	var options []any
	for _, faults := range branches {
		if len(faults) != 1 || faults[0].sort != first.sort || !slices.Equal(faults[0].path, first.path) {
			return branches[0]
		}
		types, options = append(types, faults[0].types...), append(options, faults[0].options...)
	}
	if first.sort == wrongOption {
		return []fault{{first.path, optionBreach(options)}}
	}
	slices.Sort(types)
	return []fault{{first.path, typeBreach(slices.Compact(types), first.got)}}
}

func typeBreach(types []string, got string) *breach {
	names := make([]string, len(types))
	for i, name := range types {
		names[i] = withArticle(name)
	}
	rule := "must be " + strings.Join(names, " or ") + ", not " + withArticle(got)
	return &breach{rule: rule, sort: wrongType, types: types, got: got}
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

func optionBreach(options []any) *breach {
	text := listOf(options, func(option any) string { return clip(string(jsonval.Encode(option)), maxKeyLength) })
	if len(options) > 1 {
		text = "one of " + text
	}
	return &breach{rule: "must be " + text, sort: wrongOption, options: options}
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
