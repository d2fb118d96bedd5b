package yamldoc

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a document with its aliases expanded.
const (
	maxDepth = 64
	maxNodes = 200_000
	maxBytes = 8 << 20
)

// Parse reads one YAML 1.2 or JSON document, with aliases and << merges
// resolved. An empty document gives a nil Node. The error is an *Error.
func Parse(data []byte) (*Node, error) {
	if len(data) > maxBytes {
		return nil, &Error{0, fmt.Sprintf("it is larger than %d MiB", maxBytes>>20)}
	}
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	// JSON has a reader of its own, which is linear and so needs no tighter limits.
	if jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		r := jsonReader{dec: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)), text: text, line: 1}
		return r.node(0)
	}
	return parseYAML(string(text))
}

// size is what a document, or a part of one, amounts to.
type size struct{ nodes, bytes int }

func (s *size) add(more size, line int) error {
	s.nodes += more.nodes
	s.bytes += more.bytes
	if s.nodes > maxNodes || s.bytes > maxBytes {
		return &Error{line, fmt.Sprintf("it holds more than %d values or %d MiB, counting each use of an alias", maxNodes, maxBytes>>20)}
	}
	return nil
}

func tooDeep(line int) error {
	return &Error{line, fmt.Sprintf("it is nested more than %d levels deep", maxDepth)}
}

// keyLines notes where each key of one map stands.
type keyLines map[string]int

func (k keyLines) add(key string, line int) error {
	if first, twice := k[key]; twice {
		return &Error{line, fmt.Sprintf("duplicate key: it is already on line %d; give each key once", first)}
	}
	k[key] = line
	return nil
}

// jsonReader builds nodes from text that is known to be valid JSON.
type jsonReader struct {
	dec          *jsontext.Decoder
	text         []byte
	offset, line int
	size         size
}

func (r *jsonReader) next() (jsontext.Token, error) {
	tok, err := r.dec.ReadToken()
	if err != nil {
		return tok, &Error{r.line, "it is not valid JSON"}
	}
	end := int(r.dec.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return tok, nil
}

func (r *jsonReader) node(depth int) (*Node, error) {
	tok, err := r.next()
	if err != nil {
		return nil, err
	}
	if err := r.size.add(size{nodes: 1}, r.line); err != nil {
		return nil, err
	}
	n, kind := &Node{Line: r.line}, tok.Kind()
	switch {
	case kind != '[' && kind != '{':
		n.Text, n.Plain = tok.String(), kind != '"'
		return n, nil
	case depth >= maxDepth:
		return nil, tooDeep(r.line)
	case kind == '[':
		err = r.items(n, depth+1)
	default:
		err = r.fields(n, depth+1)
	}
	if err != nil {
		return nil, err
	}
	if _, err := r.next(); err != nil {
		return nil, err
	}
	return n, nil
}

func (r *jsonReader) items(n *Node, depth int) error {
	n.Kind = List
	for r.dec.PeekKind() != ']' {
		item, err := r.node(depth)
		if err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}
	return nil
}

func (r *jsonReader) fields(n *Node, depth int) error {
	n.Kind = Map
	seen := keyLines{}
	for r.dec.PeekKind() != '}' {
		tok, err := r.next()
		if err != nil {
			return err
		}
		f := Field{Key: tok.String(), Line: r.line}
		if err := seen.add(f.Key, f.Line); err != nil {
			return err
		}
		if f.Value, err = r.node(depth); err != nil {
			return err
		}
		n.Fields = append(n.Fields, f)
	}
	return nil
}
