package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"osbproxy/internal/catalog"
	"osbproxy/internal/params"
	"osbproxy/internal/yamldoc"
)

const maxValues, maxNesting = 4 << 20, 64

// valueFlags are parameters, as a user gives them.
type valueFlags struct {
	Values []string `short:"f" env:"-" sep:"none" placeholder:"FILE" predictor:"file" help:"Parameters in YAML or JSON (- for stdin). Later files win."`
	Param  []string `short:"p" env:"-" sep:"none" placeholder:"KEY=VALUE" help:"One parameter, over the files. The schema gives it its type. a.b=1 nests; a\\.b is one key."`
}

func (f valueFlags) read() (all params.Values, err error) {
	for _, path := range f.Values {
		text, err := readText(path, maxValues)
		if err != nil {
			return all, err
		}
		var values params.Values
		node, err := yamldoc.Parse(text)
		if err == nil {
			values, err = params.NewValues(node)
		}
		if err != nil {
			return all, fmt.Errorf("%s: %w", path, err)
		}
		all = values.Over(all)
	}
	for i, param := range f.Param {
		key, value, ok := strings.Cut(param, "=")
		path := splitKey(key)
		if !ok || slices.Contains(path, "") || !utf8.ValidString(param) {
			// It is named by its place, since it may be a value alone.
			return all, usageError("-p number %d is not KEY=VALUE in UTF-8: write it as size=20 or limits.cpu=2", i+1)
		}
		if len(path) > maxNesting {
			return all, usageError("-p number %d nests more than %d levels deep", i+1, maxNesting)
		}
		node := &yamldoc.Node{Text: value}
		for _, name := range slices.Backward(path) {
			node = &yamldoc.Node{Kind: yamldoc.Map, Fields: []yamldoc.Field{{Key: name, Value: node}}}
		}
		values, err := params.NewValues(node)
		if err != nil {
			return all, usageError("-p number %d: %w", i+1, err)
		}
		all = values.Over(all)
	}
	return all, nil
}

// splitKey splits at each dot that has no backslash before it.
func splitKey(key string) []string {
	var (
		path []string
		name []byte
	)
	for i := 0; i < len(key); i++ {
		switch {
		case key[i] == '.':
			path, name = append(path, string(name)), nil
			continue
		case strings.HasPrefix(key[i:], `\.`), strings.HasPrefix(key[i:], `\\`):
			i++
		}
		name = append(name, key[i])
	}
	return append(path, string(name))
}

// findPlan takes a plan's name or ID, alone or after its service's and a slash.
func findPlan(plans []*catalog.Plan, ref string) (*catalog.Plan, error) {
	title := func(p *catalog.Plan) string { return p.ServiceName + "/" + p.Name }
	var (
		found  []*catalog.Plan
		titles []string
	)
	for _, p := range plans {
		if slices.Contains([]string{p.ID, p.Name, title(p), p.ServiceName + "/" + p.ID, p.ServiceID + "/" + p.Name, p.ServiceID + "/" + p.ID}, ref) {
			found = append(found, p)
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) > 1 {
		for _, p := range found {
			titles = append(titles, fmt.Sprintf("%q (ID %q)", title(p), p.ID))
		}
		return nil, exitError{fmt.Errorf("plan %q is ambiguous: it may be %s; give SERVICE/PLAN or the ID", ref, strings.Join(titles, " or ")), exitNotFound}
	}

	var hint string
	nearest := max(2, len(ref)/3) + 1
	for _, p := range plans {
		titles = append(titles, title(p))
		for _, name := range []string{p.Name, title(p)} {
			if d := levenshtein.ComputeDistance(strings.ToLower(ref), strings.ToLower(name)); d < nearest {
				nearest, hint = d, fmt.Sprintf("did you mean %q?", title(p))
			}
		}
	}
	switch {
	case len(plans) == 0:
		hint = "no plans are listed"
	case hint == "":
		hint = "the plans are " + params.ListKeys(titles)
	}
	return nil, exitError{fmt.Errorf("there is no plan %q; %s", ref, hint), exitNotFound}
}
