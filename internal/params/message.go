package params

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed     = 20
	maxKeyLength  = 64
	maxTextLength = 200
)

// fault is a rule that the value at a path breaks.
type fault struct {
	path []string
	*breach
}

// breach is a broken rule, shared by all the faults that break it.
type breach struct {
	rule    string
	sort    faultSort
	types   []string // for wrongType, with the type that was given
	got     string
	options []any // for wrongOption
}

func broke(rule string) *breach { return &breach{rule: rule} }

type faultSort uint8

const (
	otherFault faultSort = iota
	unknownKey
	wrongType
	wrongOption
)

// describe words the first faults of a body, and then how many more there are.
func (w *walker) describe(faults []fault, s *Schema, body map[string]any) []string {
	compare := func(a, b fault) int {
		return cmp.Or(slices.CompareFunc(a.path, b.path, compareSteps), strings.Compare(a.rule, b.rule))
	}
	slices.SortFunc(faults, compare)
	faults = slices.CompactFunc(faults, func(a, b fault) bool { return compare(a, b) == 0 })
	var lines []string
	for _, f := range faults[:min(len(faults), maxListed)] {
		lines = append(lines, w.line(f, s.root, body))
	}
	if more := len(faults) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// compareSteps puts indexes in their order, before names.
func compareSteps(a, b string) int {
	width := func(step string) int {
		if step == "" || step[0] < '0' || step[0] > '9' {
			return maxSteps
		}
		return len(step)
	}
	return cmp.Or(cmp.Compare(width(a), width(b)), strings.Compare(a, b))
}

func (w *walker) line(f fault, n *node, v any) string {
	if len(f.path) == 0 {
		return "parameters: " + f.rule
	}
	path, hint := "", ""
	for i, step := range f.path {
		if items, ok := v.([]any); ok {
			index, _ := strconv.Atoi(step)
			path, n, v = path+"["+step+"]", w.item(n, index), items[index]
			continue
		}
		if i == len(f.path)-1 && f.sort == unknownKey {
			hint = suggest(step, n.keys())
		}
		if i > 0 {
			path += "."
		}
		object, _ := v.(map[string]any)
		path, n, v = path+clip(step, maxKeyLength), w.member(n, step), object[step]
	}
	return clip(path, maxTextLength) + ": " + f.rule + hint
}

// suggest names the known key that an unknown one is probably a slip for.
func suggest(key string, known []string) string {
	if len(key) > maxKeyLength || slices.Contains(known, key) {
		return ""
	}
	best, least := "", min(len(key)/2, 3)+1
	for _, candidate := range known {
		if len(candidate) > 2*maxKeyLength {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(candidate))
		if distance < least || distance == least && best != "" && candidate < best {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + clip(best, maxKeyLength) + "?)"
}

// clip makes outside text fit to show: short, and on one line.
func clip(text string, limit int) string {
	if text == "" {
		return `""`
	}
	var b strings.Builder
	for i, r := range text {
		if i >= limit {
			return b.String() + "..."
		}
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func quote(text string) string {
	if text == "" {
		return `""`
	}
	return `"` + clip(text, maxTextLength) + `"`
}

// ListKeys joins keys for a message: at most 20, each clipped and escaped.
func ListKeys(keys []string) string {
	return listOf(keys, func(key string) string { return clip(key, maxKeyLength) })
}

func listOf[T any](items []T, show func(T) string) string {
	var shown []string
	for _, item := range items[:min(len(items), maxListed)] {
		shown = append(shown, show(item))
	}
	if more := len(items) - maxListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func invalid(faults []string) string {
	return "The parameters are not valid: " + strings.Join(faults, "; ") + "."
}
