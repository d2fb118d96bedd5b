package params

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A schema past one of these limits is unusable.
const (
	maxSubschemas = 5_000
	maxScanned    = 16 << 20
	maxFanOut     = 5_000 // subschemas that one value meets, counting repeats
	maxChain      = 100   // references and combinators in a row
)

// parser turns a schema's document into nodes. It stops at the first error.
type parser struct {
	refs *resolver
	// draft is 4, 6, 7, 2019 or 2020.
	draft    int
	nodes    map[string]*node // by pointer
	order    []*node
	patterns map[string]*pattern
	// patternSize is the size of all compiled patterns.
	patternSize int
	// needsModern is set by what gojsonschema gets wrong or does slowly.
	needsModern bool
	err         error
}

// parseSchema checks a document, and says whether gojsonschema can take it.
func parseSchema(doc any) (root *node, suitsClassic bool, err error) {
	refs, err := newResolver(doc)
	if err != nil {
		return nil, false, err
	}
	p := &parser{refs: refs, draft: draftOf(doc), nodes: map[string]*node{}, patterns: map[string]*pattern{}}
	root = p.schema(refs.root)
	if p.err != nil {
		return nil, false, p.err
	}
	sizes := map[*node]extent{}
	for _, n := range p.order {
		if _, err := settle(n, sizes); err != nil {
			return nil, false, err
		}
	}
	return root, p.draft <= 7 && !p.needsModern, nil
}

// draftOf reads $schema. A schema that names no known draft is draft 4 with the
// keywords added up to draft 7, since its author can only have meant them; the
// parser takes draft 4's spellings under every draft, so that is draft 7.
func draftOf(doc any) int {
	object, _ := doc.(map[string]any)
	name, _ := object["$schema"].(string)
	for mark, draft := range map[string]int{"/draft-04/": 4, "/draft-06/": 6, "/draft/2019-09/": 2019, "/draft/2020-12/": 2020} {
		if _, rest, _ := strings.Cut(name, "json-schema.org"); strings.HasPrefix(rest, mark) {
			return draft
		}
	}
	return 7
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) schema(s site) *node {
	if n, ok := p.nodes[s.pointer]; ok {
		return n
	}
	n := &node{}
	if len(p.order) >= maxSubschemas {
		p.fail(fmt.Errorf("it has more than %d subschemas", maxSubschemas))
	}
	if p.err != nil {
		return n
	}
	p.nodes[s.pointer], p.order = n, append(p.order, n)
	switch v := s.value.(type) {
	case bool:
		if n.never = !v; n.never {
			n.types = typeGiven
		}
	case map[string]any:
		s = p.refs.rebase(s)
		for _, keyword := range slices.Sorted(maps.Keys(v)) {
			// Brokers written in Go publish null for what they leave unset.
			if (v[keyword] != nil || keyword == "const") && since(keyword) <= p.draft {
				p.keyword(n, s, keyword, s.child(keyword, v[keyword]))
			}
		}
		n.finish()
	default:
		p.fail(s.errorf("a schema must be an object or a boolean"))
	}
	return n
}

// since gives the draft that brought a keyword in.
func since(keyword string) int {
	switch keyword {
	case "const", "contains", "propertyNames":
		return 6
	case "if", "then", "else":
		return 7
	case "dependentRequired", "dependentSchemas", "unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains", "$recursiveRef":
		return 2019
	case "prefixItems", "$dynamicRef":
		return 2020
	}
	return 4
}

// keyword reads one keyword of the subschema at parent into n.
func (p *parser) keyword(n *node, parent site, keyword string, s site) {
	siblings, _ := parent.value.(map[string]any)
	switch keyword {
	case "$ref", "$recursiveRef", "$dynamicRef":
		target, err := p.refs.resolve(parent, keyword, p.text(s))
		switch {
		case err != nil:
			p.fail(err)
		case keyword == "$ref":
			n.ref, n.refOnly = p.schema(target), p.draft <= 7
		default:
			n.allOf = append(n.allOf, p.schema(target))
		}
	case "allOf":
		n.allOf = append(n.allOf, p.list(s)...)
	case "anyOf":
		n.anyOf = p.list(s)
	case "oneOf":
		n.oneOf = p.list(s)
	case "not":
		n.not = p.schema(s)
	case "if":
		n.condition = p.schema(s)
	case "then":
		n.then = p.schema(s)
	case "else":
		n.otherwise = p.schema(s)
	case "properties":
		n.properties = map[string]*node{}
		p.members(s, func(key string, member site) { n.properties[key] = p.schema(member) })
	case "patternProperties":
		p.needsModern = true // gojsonschema compiles the pattern again for every key
		p.members(s, func(source string, member site) {
			n.patterns = append(n.patterns, patternProperty{p.pattern(s, source), p.schema(member)})
		})
	case "additionalProperties":
		n.additional = p.schema(s)
	case "unevaluatedProperties":
		n.unevaluated = p.schema(s)
	case "propertyNames":
		n.propertyNames = p.schema(s)
	case "required":
		n.required = p.texts(s)
	case "dependencies", "dependentRequired", "dependentSchemas":
		p.members(s, func(key string, member site) {
			if _, isList := member.value.([]any); isList {
				n.dependencies = append(n.dependencies, dependency{key: key, keys: p.texts(member)})
			} else {
				n.dependencies = append(n.dependencies, dependency{key: key, schema: p.schema(member)})
			}
		})
	case "items", "prefixItems":
		if _, isList := s.value.([]any); isList || keyword == "prefixItems" {
			n.tuple = p.list(s)
		} else {
			n.items = p.schema(s)
		}
	case "additionalItems":
		if _, isTuple := siblings["items"].([]any); isTuple {
			n.items = p.schema(s)
		}
	case "contains":
		n.contains = p.schema(s)
	case "unevaluatedItems":
		n.unevaluatedItems = p.schema(s)
	default:
		p.rule(n, siblings, keyword, s)
	}
}

func (n *node) finish() {
	if n.condition == nil {
		n.then, n.otherwise = nil, nil
	}
	for _, branch := range [...]*node{n.then, n.otherwise} {
		if branch != nil {
			n.maybe = append(n.maybe, branch)
		}
	}
	for _, d := range n.dependencies {
		if d.schema != nil {
			n.maybe = append(n.maybe, d.schema)
		}
	}
	if n.refOnly && n.additional.refuses() {
		n.additional = nil
	}
}

func (p *parser) list(s site) []*node {
	items, ok := s.value.([]any)
	if !ok {
		p.fail(s.errorf("a list of schemas is expected"))
	}
	var nodes []*node
	for i, item := range items {
		nodes = append(nodes, p.schema(s.child(strconv.Itoa(i), item)))
	}
	return nodes
}

func (p *parser) members(s site, read func(string, site)) {
	object, ok := s.value.(map[string]any)
	if !ok {
		p.fail(s.errorf("an object is expected"))
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if p.err == nil {
			read(key, s.child(key, object[key]))
		}
	}
}

func (p *parser) text(s site) string {
	text, ok := s.value.(string)
	if !ok {
		p.fail(s.errorf("a string is expected"))
	}
	return text
}

// texts reads a list of strings as a sorted set.
func (p *parser) texts(s site) []string {
	items, ok := s.value.([]any)
	var texts []string
	for _, item := range items {
		text, isText := item.(string)
		texts, ok = append(texts, text), ok && isText
	}
	if !ok {
		p.fail(s.errorf("a list of strings is expected"))
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// extent is how far a node's references and combinators unfold. It is zero
// while the node is being measured.
type extent struct{ fanOut, chain int }

// settle refuses cycles and explosions among the subschemas that look at one
// value, and gives each node its final types.
func settle(n *node, sizes map[*node]extent) (extent, error) {
	if size, seen := sizes[n]; seen {
		if size.chain == 0 {
			return size, errors.New("its references form a cycle that never reaches a value")
		}
		return size, nil
	}
	sizes[n] = extent{}
	size := extent{1, 1}
	for _, sub := range n.inPlace() {
		below, err := settle(sub, sizes)
		if err != nil {
			return size, err
		}
		size = extent{size.fanOut + below.fanOut, max(size.chain, below.chain+1)}
	}
	if size.fanOut > maxFanOut || size.chain > maxChain {
		return size, fmt.Errorf("its references unfold into more than %d subschemas, or %d in a row, for one value", maxFanOut, maxChain)
	}
	if n.not != nil && !n.refOnly && n.not.bare() && len(n.not.required) == 0 {
		n.never, n.types = true, typeGiven // draft 4's way to write false
	}
	for _, sub := range n.conjuncts() {
		n.readOnly = n.readOnly || sub.readOnly
	}
	n.inferTypes()
	sizes[n] = size
	return size, nil
}
