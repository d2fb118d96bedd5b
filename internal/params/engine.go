package params

import (
	"errors"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"github.com/xeipuuv/gojsonschema"

	"osbproxy/internal/jsonval"
)

// engine is a JSON Schema library. Neither sees what a broker published: each
// gets a document written from the checked nodes, which has no URL, ID, cycle
// or unknown keyword in it.
type engine interface {
	accepts(v any) bool
}

// classicEngine is gojsonschema, for drafts 4 to 7.
type classicEngine struct{ schema *gojsonschema.Schema }

func compileClassic(root *node) (engine, error) {
	loader := gojsonschema.NewSchemaLoader()
	loader.AutoDetect, loader.Draft = false, gojsonschema.Draft7
	schema, err := loader.Compile(gojsonschema.NewRawLoader(document(root, false)))
	return classicEngine{schema}, err
}

func (e classicEngine) accepts(v any) bool {
	result, err := e.schema.Validate(gojsonschema.NewRawLoader(v))
	return err == nil && result.Valid()
}

// modernEngine is santhosh-tekuri/jsonschema. It takes the later drafts and what
// gojsonschema can't, and explains every refusal, so all drafts read the same.
type modernEngine struct{ schema *jsonschema.Schema }

func compileModern(root *node) (modernEngine, error) {
	const name = "schema://local/"
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.AssertFormat()
	c.AssertVocabs()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return compilePattern(source) })
	c.RegisterVocabulary(&jsonschema.Vocabulary{URL: name + "distinct", Compile: compileDistinct})
	if err := c.AddResource(name, document(root, true)); err != nil {
		return modernEngine{}, err
	}
	schema, err := c.Compile(name)
	return modernEngine{schema}, err
}

func (e modernEngine) accepts(v any) bool { return e.explain(v) == nil }

func (e modernEngine) explain(v any) *jsonschema.ValidationError {
	found, _ := errors.AsType[*jsonschema.ValidationError](e.schema.Validate(v))
	return found
}

// distinct stands in for uniqueItems, where the library's hash lets chosen
// items collide and so cost quadratic time.
type distinct struct{}

const distinctKeyword = "distinctItems"

func compileDistinct(_ *jsonschema.CompilerContext, keywords map[string]any) (jsonschema.SchemaExt, error) {
	if keywords[distinctKeyword] == nil {
		return nil, nil
	}
	return distinct{}, nil
}

func (distinct) Validate(ctx *jsonschema.ValidatorContext, v any) {
	items, _ := v.([]any)
	seen := make(map[string]int, len(items))
	for i, item := range items {
		key := string(jsonval.Canonical(item))
		if first, repeat := seen[key]; repeat {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[key] = i
	}
}

// writer writes nodes as draft 7 or, if modern, as 2020-12.
type writer struct {
	modern      bool
	section     string
	targets     map[*node]string
	definitions map[string]any
}

func document(root *node, modern bool) any {
	w := writer{modern, "definitions", map[*node]string{}, map[string]any{}}
	if modern {
		w.section = "$defs"
	}
	// A node with several parents is written once, and referred to.
	seen := map[*node]bool{root: true}
	for _, n := range reach(root, (*node).children) {
		for _, sub := range n.children() {
			if _, named := w.targets[sub]; !named && (seen[sub] || sub == n.ref) {
				w.targets[sub] = "s" + strconv.Itoa(len(w.targets))
			}
			seen[sub] = true
		}
	}
	for n, name := range w.targets {
		w.definitions[name] = w.body(n)
	}
	doc := w.body(root)
	doc[w.section] = w.definitions
	return doc
}

func (n *node) children() []*node {
	subs := append(n.inPlace(), n.tuple...)
	for _, sub := range n.properties {
		subs = append(subs, sub)
	}
	for _, p := range n.patterns {
		subs = append(subs, p.schema)
	}
	for _, sub := range n.singles() {
		if sub.schema != nil && sub.below {
			subs = append(subs, sub.schema)
		}
	}
	return subs
}

// single is a keyword that holds one subschema, for the same value or one below it.
type single struct {
	keyword string
	schema  *node
	below   bool
}

func (n *node) singles() [10]single {
	return [...]single{
		{"not", n.not, false}, {"if", n.condition, false}, {"then", n.then, false}, {"else", n.otherwise, false},
		{"additionalProperties", n.additional, true}, {"unevaluatedProperties", n.unevaluated, true},
		{"propertyNames", n.propertyNames, true}, {"items", n.items, true}, {"contains", n.contains, true},
		{"unevaluatedItems", n.unevaluatedItems, true},
	}
}

func (w writer) schema(n *node) any {
	if n.never {
		return false
	}
	if name, ok := w.targets[n]; ok {
		return map[string]any{"$ref": "#/" + w.section + "/" + name}
	}
	return w.body(n)
}

func (w writer) list(nodes []*node) []any {
	list := make([]any, len(nodes))
	for i, n := range nodes {
		list[i] = w.schema(n)
	}
	return list
}

func (w writer) body(n *node) map[string]any {
	if n.never {
		return map[string]any{"allOf": []any{false}}
	}
	if n.refOnly {
		return map[string]any{"allOf": []any{w.schema(n.ref)}}
	}
	out := map[string]any{}
	for _, r := range n.rules {
		if r.keyword == "uniqueItems" && w.modern {
			r.keyword = distinctKeyword
		}
		out[r.keyword] = r.value
	}
	if n.pattern != nil {
		out["pattern"] = n.pattern.source
	}
	if n.required != nil {
		out["required"] = anys(n.required)
	}
	for _, sub := range n.singles() {
		if sub.schema != nil {
			out[sub.keyword] = w.schema(sub.schema)
		}
	}
	w.members(n, out)
	all := w.list(n.conjuncts())
	for _, d := range n.dependencies {
		all = append(all, w.dependency(d))
	}
	if names, ok := out["propertyNames"]; ok && w.modern { // see explainer.object
		all = append(all, map[string]any{"anyOf": []any{map[string]any{"propertyNames": names}}})
		delete(out, "propertyNames")
	}
	for keyword, list := range map[string][]any{"allOf": all, "anyOf": w.list(n.anyOf), "oneOf": w.list(n.oneOf)} {
		if len(list) > 0 {
			out[keyword] = list
		}
	}
	switch {
	case n.tuple == nil:
	case w.modern:
		out["prefixItems"] = w.list(n.tuple)
	default:
		if n.items != nil {
			out["additionalItems"] = out["items"]
		}
		out["items"] = w.list(n.tuple)
	}
	return out
}

func (w writer) members(n *node, out map[string]any) {
	properties, patterns := map[string]any{}, map[string]any{}
	for key, sub := range n.properties {
		properties[key] = w.schema(sub)
	}
	for _, p := range n.patterns {
		patterns[p.pattern.source] = w.schema(p.schema)
	}
	if len(properties) > 0 {
		out["properties"] = properties
	}
	if len(patterns) > 0 {
		out["patternProperties"] = patterns
	}
}

func (w writer) dependency(d dependency) any {
	keyword, value := "dependentRequired", any(anys(d.keys))
	if d.schema != nil {
		keyword, value = "dependentSchemas", w.schema(d.schema)
	}
	if !w.modern {
		keyword = "dependencies"
	}
	return map[string]any{keyword: map[string]any{d.key: value}}
}
