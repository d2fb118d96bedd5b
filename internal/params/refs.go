package params

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// site is a place in the schema's document.
type site struct {
	value   any
	pointer string
	base    *url.URL // what a reference here is relative to
}

func (s site) child(name string, value any) site {
	return site{value, s.pointer + "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1"), s.base}
}

func (s site) errorf(format string, args ...any) error {
	return fmt.Errorf("at %s, %s", clip("#"+s.pointer, maxTextLength), fmt.Sprintf(format, args...))
}

// resolver finds what references point to, inside the one document. URLs are
// only ever names here: no engine sees one.
type resolver struct {
	root    site
	named   map[string]site     // by URL, with the anchor as its fragment
	bases   map[string]*url.URL // by pointer, where an ID changes the base
	scanned int                 // bytes of pointers and URLs made so far
}

func newResolver(doc any) (*resolver, error) {
	r := &resolver{named: map[string]site{}, bases: map[string]*url.URL{}}
	r.root = site{value: doc, base: &url.URL{Scheme: "schema", Host: "local", Path: "/"}}
	r.named[r.root.base.String()] = r.root
	r.scan(r.root)
	if r.scanned > maxScanned {
		return nil, errors.New("it is too large")
	}
	r.root = r.rebase(r.root)
	return r, nil
}

func (r *resolver) rebase(s site) site {
	if base, ok := r.bases[s.pointer]; ok {
		s.base = base
	}
	return s
}

// scan records the IDs and anchors in and below a subschema.
func (r *resolver) scan(s site) {
	if r.scanned += len(s.pointer) + 16; r.scanned > maxScanned {
		return
	}
	if list, ok := s.value.([]any); ok {
		for i, item := range list {
			r.scan(s.child(strconv.Itoa(i), item))
		}
	}
	object, _ := s.value.(map[string]any)
	for _, keyword := range [...]string{"$id", "id", "$anchor", "$dynamicAnchor"} {
		id, ok := object[keyword].(string)
		if strings.HasSuffix(keyword, "nchor") {
			id = "#" + id
		}
		if !ok {
			continue
		}
		if u, err := s.base.Parse(id); err == nil {
			name := u.String()
			r.scanned += len(name)
			if !strings.HasPrefix(id, "#") && u.Fragment == "" {
				s.base, r.bases[s.pointer] = u, u
			}
			if _, taken := r.named[name]; !taken {
				r.named[name] = s
			}
		}
	}
	for _, keyword := range slices.Sorted(maps.Keys(object)) {
		switch keyword {
		case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
			members, _ := object[keyword].(map[string]any)
			holder := s.child(keyword, members)
			for _, name := range slices.Sorted(maps.Keys(members)) {
				r.scan(holder.child(name, members[name]))
			}
		case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains",
			"additionalProperties", "propertyNames", "unevaluatedProperties", "unevaluatedItems":
			r.scan(s.child(keyword, object[keyword]))
		}
	}
}

// resolve finds the target of the reference that a keyword of from holds.
func (r *resolver) resolve(from site, keyword, ref string) (site, error) {
	u, err := from.base.Parse(ref)
	if err != nil {
		return site{}, from.errorf("%s %s is not a valid reference", keyword, quote(ref))
	}
	fragment := u.Fragment
	u.Fragment, u.RawFragment = "", ""
	at, ok := r.named[u.String()]
	if !ok {
		// The URL stays out of the message, which reaches a platform's users.
		return site{}, from.errorf("%s points outside the schema, and nothing is ever fetched; copy its target into definitions", keyword)
	}
	if fragment == "" || fragment[0] == '/' {
		at, ok = r.follow(r.rebase(at), fragment)
	} else {
		u.Fragment = fragment
		at, ok = r.named[u.String()]
	}
	if !ok {
		return site{}, from.errorf("%s %s points to nothing", keyword, quote("#"+fragment))
	}
	return r.outermost(at, keyword, fragment), nil
}

// outermost moves a dynamic reference to the root's anchor, which is the first
// in every dynamic scope.
func (r *resolver) outermost(target site, keyword, anchor string) site {
	holds := func(s site, key string, want any) bool {
		object, _ := s.value.(map[string]any)
		return object[key] == want
	}
	switch {
	case keyword == "$recursiveRef" && holds(target, "$recursiveAnchor", true) && holds(r.root, "$recursiveAnchor", true):
		return r.root
	case keyword == "$dynamicRef" && holds(target, "$dynamicAnchor", anchor):
		if outer := r.named[r.root.base.String()+"#"+anchor]; holds(outer, "$dynamicAnchor", anchor) {
			return outer
		}
	}
	return target
}

// follow walks a JSON pointer.
func (r *resolver) follow(at site, pointer string) (site, bool) {
	for _, token := range strings.Split(pointer, "/")[1:] {
		token = strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
		switch v := at.value.(type) {
		case map[string]any:
			member, ok := v[token]
			if !ok {
				return at, false
			}
			at = r.rebase(at.child(token, member))
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(v) {
				return at, false
			}
			at = r.rebase(at.child(strconv.Itoa(i), v[i]))
		default:
			return at, false
		}
	}
	return at, true
}
