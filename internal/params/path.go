package params

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// joinPath names a key or a member below one. A dot inside a key is escaped, so
// the key "a.b" is a\.b and never the member b of a.
func joinPath(path []string) string {
	escaped := make([]string, len(path))
	for i, key := range path {
		escaped[i] = strings.ReplaceAll(strings.ReplaceAll(key, `\`, `\\`), ".", `\.`)
	}
	return strings.Join(escaped, ".")
}

// splitPath undoes joinPath.
func splitPath(joined string) (path []string) {
	var key []byte
	for i := 0; i < len(joined); i++ {
		if joined[i] == '.' {
			path, key = append(path, string(key)), nil
			continue
		}
		if joined[i] == '\\' && i+1 < len(joined) {
			i++
		}
		key = append(key, joined[i])
	}
	return append(path, string(key))
}

// DriftWithout returns the withheld values that are left once the broker has
// these parameters. One ends if its key or member was among them, or if what
// held the member is gone; leaving a member out ends nothing.
func DriftWithout(withheld, forwarded map[string]any) map[string]any {
	drift := maps.Clone(withheld)
	maps.DeleteFunc(drift, func(joined string, _ any) bool {
		path := splitPath(joined)
		v, sent := forwarded[path[0]]
		if !sent {
			return false
		}
		for i, key := range path[1:] {
			if v, sent = child(v, key); !sent {
				return i < len(path)-2
			}
		}
		return true
	})
	return drift
}

// child returns a member of an object, or an item of a list by its index.
func child(v any, key string) (any, bool) {
	if list, ok := v.([]any); ok {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			return list[i], true
		}
	}
	return lookup(v, []string{key})
}

func lookup(v any, path []string) (any, bool) {
	for _, key := range path {
		object, _ := v.(map[string]any)
		member, ok := object[key]
		if !ok {
			return nil, false
		}
		v = member
	}
	return v, true
}

// without copies v but for the member at a path.
func without(v any, path []string) any {
	if _, ok := lookup(v, path); !ok {
		return v
	}
	object, _ := v.(map[string]any)
	object = maps.Clone(object)
	if len(path) == 1 {
		delete(object, path[0])
	} else {
		object[path[0]] = without(object[path[0]], path[1:])
	}
	return object
}

// actions are the entries of always_send. One with dots names both a path and
// the top-level key of that spelling.
type actions []string

func splitAction(name string) []string { return strings.Split(name, ".") }

func (a actions) names(key string) bool { return slices.Contains(a, key) }

func (a actions) namesPath(path []string) bool {
	return len(a) > 0 && a.names(strings.Join(path, "."))
}

// inside lists the paths below a key, without the key itself.
func (a actions) inside(key string) [][]string {
	var paths [][]string
	for _, name := range a {
		if rest, ok := strings.CutPrefix(name, key); ok && strings.HasPrefix(rest, ".") {
			paths = append(paths, splitAction(rest[1:]))
		}
	}
	return paths
}

// asked reports whether a requested key is an action or holds one.
func (a actions) asked(key string, v any) bool {
	return a.names(key) || slices.ContainsFunc(a.inside(key), func(path []string) bool {
		_, ok := lookup(v, path)
		return ok
	})
}

// unasked takes from v, the value of a key, the actions that requested lacks.
func (a actions) unasked(key string, v, requested any) any {
	for _, path := range a.inside(key) {
		if _, ok := lookup(requested, path); !ok {
			v = without(v, path)
		}
	}
	return v
}
