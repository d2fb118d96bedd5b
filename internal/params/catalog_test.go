package params

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xeipuuv/gojsonschema"

	"osbproxy/internal/jsonval"
)

type published struct{ Parameters json.RawMessage }

type catalog struct {
	Services []struct {
		Name  string
		Plans []struct {
			Name    string
			Schemas map[string]map[string]published
		}
	}
}

// tally counts plans: all, those with both schemas usable, and those of them
// in which some value can change.
type tally struct{ plans, usable, changed, changes int }

func TestOneChangedValueReachesEveryPlanOfOurCatalog(t *testing.T) {
	if got := tryCatalogs(t, "testdata/catalog.json"); got != (tally{3, 2, 2, 3}) {
		t.Errorf("got %+v", got)
	}
}

func TestOneChangedValueReachesEveryPlanOfRealCatalogs(t *testing.T) {
	files, _ := filepath.Glob("../../../shared/catalogs/*.json")
	if files == nil {
		t.Skip("no real catalogs beside the project")
	}
	t.Logf("%+v", tryCatalogs(t, files...))
}

func tryCatalogs(t *testing.T, files ...string) (sum tally) {
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var c catalog
		if err := json.Unmarshal(data, &c); err != nil {
			t.Fatal(err)
		}
		for _, service := range c.Services {
			for _, plan := range service.Plans {
				name := filepath.Base(file) + " " + service.Name + "/" + plan.Name
				sum.plans++
				for resource, actions := range plan.Schemas {
					for action, p := range actions {
						if why := Compile(p.Parameters).Unusable(); why != "" {
							t.Logf("%s %s.%s is unusable: %s", name, resource, action, why)
						}
					}
				}
				instance := plan.Schemas["service_instance"]
				if create, update := instance["create"].Parameters, instance["update"].Parameters; Compile(create).Usable() && Compile(update).Usable() {
					changes := tryPlan(t, name, create, update)
					sum.usable, sum.changed, sum.changes = sum.usable+1, sum.changed+min(changes, 1), sum.changes+changes
				}
			}
		}
	}
	return sum
}

// tryPlan resends a full provision once for each value that an update can change.
// gojsonschema judges the forwarded body by the schema as it was published.
func tryPlan(t *testing.T, name string, rawCreate, rawUpdate []byte) (changes int) {
	create, update := Compile(rawCreate), Compile(rawUpdate)
	judge, err := gojsonschema.NewSchema(gojsonschema.NewBytesLoader(rawUpdate))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	first := map[string]any{}
	if found := samples(create.root, update.root); found != nil {
		first, _ = found[0].(map[string]any)
	}
	if c := Check(first, nil, create, standard()); c.Faults != nil {
		t.Fatalf("%s: the sample is not valid: %s", name, c.Refusal)
	}
	all := leafChanges(update.root, first, nil)
	// Where the schemas share no value for a member, that is the one to change.
	resent := Decide(Update{Requested: first, Held: holding(first), Schema: update, Rules: Rules{Send: SendAll, Validation: Strict}})
	if resent.Faults != nil {
		t.Logf("%s: the update schema refuses every value tried that the create schema accepts: %q", name, resent.Faults)
		all = slices.DeleteFunc(all, func(c change) bool { return !strings.HasPrefix(resent.Faults[0], joinPath(c.path)+":") })
		if len(all) != 1 {
			t.Errorf("%s: no single change mends that", name)
		}
	}
	for _, change := range all {
		request := Merge(first, change.patch)
		d := Decide(Update{Requested: request, Held: holding(first), Schema: update, Create: create, Rules: standard()})
		result, err := judge.Validate(gojsonschema.NewBytesLoader(jsonval.Encode(d.Forward)))
		got, _ := lookup(d.Forward, change.path)
		want, _ := lookup(request, change.path)
		if err != nil || !result.Valid() || !jsonval.Equal(got, want) || d.Refusal != "" || d.Warnings != nil {
			t.Errorf("%s, changing %s: %s %q %v", name, joinPath(change.path), d.Refusal, d.Warnings, err)
		}
		changes++
	}
	if changes == 0 {
		t.Logf("%s has no updatable value", name)
	}
	return changes
}

type change struct {
	path  []string
	patch map[string]any
}

func leafChanges(n *node, current map[string]any, path []string) (changes []change) {
	members := n.properties
	if path == nil && len(members) == 0 && !n.additional.refuses() {
		members = map[string]*node{"anything": {}}
	}
	for key, sub := range members {
		below := append(slices.Clip(path), key)
		if inner, ok := current[key].(map[string]any); ok && len(sub.properties) > 0 {
			for _, c := range leafChanges(sub, inner, below) {
				changes = append(changes, change{c.path, map[string]any{key: c.patch}})
			}
			continue
		}
		for _, v := range samples(sub, nil) {
			if !sub.readOnly && differ(sub, v, current[key]) {
				changes = append(changes, change{below, map[string]any{key: v}})
				break
			}
		}
	}
	return changes
}

// differ reports whether v changes current in more than dropping what n forbids.
func differ(n *node, v, current any) bool {
	if _, isList := v.([]any); isList && n.items != nil && n.items.properties != nil && current != nil {
		return len(v.([]any)) != len(current.([]any))
	}
	return !jsonval.Equal(mergeValue(current, v), current)
}

// samples lists values that n accepts and, but for members it forbids, so does also.
func samples(n, also *node) []any {
	candidates := []any{true, false, "ab", "abcdefghijklmnop", "byol", "new", "10.0.0.1", "/a/", "01234567-0123-0123-0123-0123456789ab", json.Number("1"), json.Number("2"), []any{}}
	rules := n.rules
	if also != nil {
		rules = slices.Concat(rules, also.rules)
	}
	for _, r := range rules {
		if options, ok := r.value.([]any); ok && r.keyword == "enum" {
			candidates = options
			break
		}
		if number, ok := r.value.(json.Number); ok {
			size, _ := strconv.Atoi(string(number))
			candidates = append(candidates, number, strings.Repeat("a", min(max(size, 0), 100)))
		}
	}
	if n.items != nil {
		for _, item := range samples(n.items, new(walker).item(also, 0)) {
			candidates = append([]any{[]any{item}}, candidates...)
		}
	}
	if n.properties != nil || n.types.has(typeObject) {
		full := map[string]any{}
		for key, sub := range n.properties {
			other := new(walker).member(also, key)
			if other.refuses() {
				other = nil
			}
			if found := samples(sub, other); found != nil {
				full[key] = found[0]
			}
		}
		candidates = []any{full}
		if n.additional != nil && !n.additional.never {
			for _, v := range samples(n.additional, nil) {
				candidates = append(candidates, Merge(full, map[string]any{"extra": v}))
			}
		} else if n.properties == nil {
			candidates = append(candidates, map[string]any{"extra": "ab"})
		}
		for _, key := range slices.Sorted(maps.Keys(full)) {
			candidates = append(candidates, without(full, []string{key}))
		}
	}
	for _, by := range []*node{n, also} {
		if by == nil || by == also && (n.properties != nil || n.items != nil) {
			continue
		}
		if e, err := compileModern(by); err == nil {
			if kept := slices.DeleteFunc(slices.Clone(candidates), func(v any) bool { return !e.accepts(v) }); len(kept) > 0 || by == n {
				candidates = kept
			}
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates
}
