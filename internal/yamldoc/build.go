package yamldoc

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// builder turns the library's tree into Nodes. An alias is charged the whole
// size of its anchor, so that whoever walks the result is within the limits too.
type builder struct {
	anchors map[string]anchor
	size    size
}

type anchor struct {
	node   *Node
	size   size
	height int
}

// node also returns the height: how many levels of collections the node holds.
func (b *builder) node(from ast.Node, depth int) (*Node, int, error) {
	line := from.GetToken().Position.Line
	switch from := from.(type) {
	case *ast.AnchorNode:
		before := b.size
		n, height, err := b.node(from.Value, depth)
		b.anchors[from.Name.GetToken().Value] = anchor{n, size{b.size.nodes - before.nodes, b.size.bytes - before.bytes}, height}
		return n, height, err
	case *ast.AliasNode:
		a, ok := b.anchors[from.Value.GetToken().Value]
		if !ok {
			return nil, 0, &Error{line, "an alias has no anchor before it; define the anchor first, or quote a value that starts with *"}
		}
		if depth+a.height > maxDepth {
			return nil, 0, tooDeep(line)
		}
		return a.node, a.height, b.size.add(a.size, line)
	case *ast.TagNode:
		return b.tagged(from, depth)
	case *ast.MappingKeyNode:
		return b.node(from.Value, depth)
	case *ast.SequenceNode:
		return b.list(from.Values, line, depth+1)
	case *ast.MappingNode:
		return b.mapping(from.Values, line, depth+1)
	case *ast.MappingValueNode:
		return b.mapping([]*ast.MappingValueNode{from}, line, depth+1)
	case *ast.LiteralNode:
		n := &Node{Line: line, Text: from.Value.GetToken().Value}
		return n, 0, b.size.add(size{1, len(n.Text)}, line)
	case ast.ScalarNode:
		n, err := scalar(from.GetToken())
		if err != nil {
			return nil, 0, err
		}
		return n, 0, b.size.add(size{1, len(n.Text)}, line)
	}
	return nil, 0, &Error{line, invalidYAML}
}

func scalar(tk *token.Token) (*Node, error) {
	n := &Node{Line: tk.Position.Line, Text: tk.Value, Plain: true}
	switch typed := strings.Trim(tk.Origin, " \t\n"); {
	case tk.Type == token.SingleQuoteType, tk.Type == token.DoubleQuoteType:
		n.Plain = false
	case tk.Type == token.ImplicitNullType:
		n.Text = ""
	case misplacedNoBreak.MatchString(n.Text):
		return nil, &Error{n.Line, noBreakSpace}
	case strings.ReplaceAll(typed, "\t", "") == n.Text:
		// The scanner drops the tabs inside an unquoted value.
		n.Text = typed
	}
	return n, nil
}

func (b *builder) tagged(from *ast.TagNode, depth int) (*Node, int, error) {
	plain := false
	switch from.Start.Value {
	case "!", "!!str", "!!binary", "!!timestamp":
	case "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq":
		plain = true
	default:
		return nil, 0, &Error{from.Start.Position.Line, "a value has an unknown tag; quote a value that starts with !"}
	}
	n, height, err := b.node(from.Value, depth)
	if err != nil {
		return nil, 0, err
	}
	// The node was just built, and an anchor after the tag must see the tag too.
	n.Plain = plain && n.Kind == Scalar
	return n, height, nil
}

func (b *builder) list(items []ast.Node, line, depth int) (*Node, int, error) {
	if depth > maxDepth {
		return nil, 0, tooDeep(line)
	}
	n, height := &Node{Kind: List, Line: line}, 0
	for _, from := range items {
		item, h, err := b.node(from, depth)
		if err != nil {
			return nil, 0, err
		}
		n.Items, height = append(n.Items, item), max(height, h)
	}
	return n, height + 1, b.size.add(size{nodes: 1}, line)
}

func (b *builder) mapping(pairs []*ast.MappingValueNode, line, depth int) (*Node, int, error) {
	if depth > maxDepth {
		return nil, 0, tooDeep(line)
	}
	n, height := &Node{Kind: Map, Line: line}, 0
	seen := keyLines{}
	var merges []Field
	for _, pair := range pairs {
		key, _, err := b.node(pair.Key, depth)
		if err != nil {
			return nil, 0, err
		}
		f := Field{Key: key.Text, Line: pair.Key.GetToken().Position.Line}
		if key.Kind != Scalar {
			return nil, 0, &Error{f.Line, "a key is a list or a map; keys must be text"}
		}
		var h int
		if f.Value, h, err = b.node(pair.Value, depth); err != nil {
			return nil, 0, err
		}
		height = max(height, h)
		if key.Plain && key.Text == "<<" {
			merges = append(merges, f)
			continue
		}
		if err := seen.add(f.Key, f.Line); err != nil {
			return nil, 0, err
		}
		n.Fields = append(n.Fields, f)
	}
	for _, f := range merges {
		if err := merge(n, f, seen); err != nil {
			return nil, 0, err
		}
	}
	return n, height + 1, b.size.add(size{nodes: 1}, line)
}

// merge adds what a << key brings. The map's own keys win, then earlier merges.
func merge(into *Node, from Field, seen keyLines) error {
	sources := []*Node{from.Value}
	if from.Value.Kind == List {
		sources = from.Value.Items
	}
	for _, source := range sources {
		if source.Kind != Map {
			return &Error{from.Line, "<< merges maps only; give it an alias of a map, or a list of them"}
		}
		for _, f := range source.Fields {
			if _, taken := seen[f.Key]; !taken {
				seen[f.Key] = f.Line
				into.Fields = append(into.Fields, f)
			}
		}
	}
	return nil
}
