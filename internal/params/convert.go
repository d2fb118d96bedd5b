package params

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/yamldoc"
)

const (
	maxDepth = 64
	// maxExpanded bounds what all the texts of a request grow to through aliases.
	maxExpanded      = 2 << 20
	maxFailedAliases = 4
	stepsPerText     = 20
)

// Convert turns strings into the types that the schema asks for, at any depth.
// What is ambiguous stays a string.
func Convert(requested map[string]any, s *Schema) map[string]any {
	converted, _ := new(walker).convertObject(requested, place{own: s.top()}, 1)
	return converted
}

// convert returns v itself, and false, where nothing in it changes.
func (w *walker) convert(v any, at place, depth int) (any, bool) {
	if at.empty() {
		return v, false
	}
	switch typed := v.(type) {
	case string:
		if converted, ok := w.convertText(typed, at, depth); ok {
			return converted, true
		}
	case map[string]any:
		return w.convertObject(typed, at, depth)
	case []any:
		var out []any
		for i, item := range typed {
			if !convertible(item) {
				continue
			}
			if converted, ok := w.convert(item, w.enterItem(at, i), depth+1); ok {
				if out == nil {
					out = slices.Clone(typed)
				}
				out[i] = converted
			}
		}
		if out != nil {
			return out, true
		}
	}
	return v, false
}

func convertible(v any) bool {
	switch v.(type) {
	case string, []any, map[string]any:
		return true
	}
	return false
}

func (w *walker) convertObject(object map[string]any, at place, depth int) (map[string]any, bool) {
	out, changed := object, false
	for key, member := range object {
		if !convertible(member) {
			continue
		}
		if converted, ok := w.convert(member, w.enter(at, key), depth+1); ok {
			if !changed {
				out, changed = maps.Clone(object), true
			}
			out[key] = converted
		}
	}
	return out, changed
}

func (w *walker) convertText(text string, at place, depth int) (any, bool) {
	types := at.types()
	if types == 0 || types.has(typeString) {
		return nil, false
	}
	word := strings.TrimSpace(text)
	if types.has(typeBoolean) {
		if lower := strings.ToLower(word); lower == "true" || lower == "false" {
			return lower == "true", true
		}
	}
	if types.has(typeNumber) && isNumber(word) {
		if types.has(typeFraction) {
			return json.Number(word), true
		}
		digits, whole := wholeNumber(word)
		return json.Number(digits), whole
	}
	if !types.has(typeArray|typeObject) || !w.spend(stepsPerText+len(text)/8) {
		return nil, false
	}
	aliased := strings.Contains(text, "*") && strings.Contains(text, "&")
	if aliased && w.failedAliases >= maxFailedAliases {
		return nil, false
	}
	doc, err := yamldoc.Parse([]byte(text))
	if err != nil && aliased {
		w.failedAliases++
	}
	if err != nil || doc == nil {
		return nil, false
	}
	wanted := doc.Kind == yamldoc.List && types.has(typeArray) || doc.Kind == yamldoc.Map && types.has(typeObject)
	if !wanted || !w.fits(doc, depth) {
		return nil, false
	}
	return w.resolve(doc, at, depth)
}

// fits pays for a document's size once its aliases are written out.
func (w *walker) fits(n *yamldoc.Node, depth int) bool {
	if w.expanded += 2 + len(n.Text); w.expanded > maxExpanded || n.Kind != yamldoc.Scalar && depth >= maxDepth {
		return false
	}
	for _, field := range n.Fields {
		if w.expanded += len(field.Key); !w.fits(field.Value, depth+1) {
			return false
		}
	}
	return !slices.ContainsFunc(n.Items, func(item *yamldoc.Node) bool { return !w.fits(item, depth+1) })
}

// isNumber reports whether text is a JSON number within the limits. "007" is
// not one: some read it as octal.
func isNumber(text string) bool {
	return text != "" && (text[0] == '-' || text[0] >= '0' && text[0] <= '9') &&
		jsonval.CheckNumber(text) == nil && json.Valid([]byte(text))
}

// wholeNumber gives the digits of a number such as 20 or 20.0.
func wholeNumber(number string) (string, bool) {
	digits, fraction, _ := strings.Cut(number, ".")
	return digits, strings.Trim(fraction, "0") == "" && !strings.ContainsAny(digits, "eE")
}
