// Package yamldoc is the one place where text that people write is read: YAML
// 1.2 or JSON, however their editor saved it.
//
// Scalars keep the text that was typed, so that the caller, who knows what type
// it wants, decides what 007 or 1.10 means. Input may be hostile or secret: its
// cost is bounded, and no error quotes it.
package yamldoc

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"osbproxy/internal/jsonval"
)

// Kind is the shape of a Node.
type Kind int

// The shapes of a Node.
const (
	Scalar Kind = iota
	List
	Map
)

// Node is a part of a document. An alias shares its anchor's Node, so nobody
// changes one in place.
type Node struct {
	Kind Kind
	Line int
	// Text is a scalar as typed, without its quotes.
	Text string
	// Plain is set where Text may mean something other than a string: it was
	// not quoted, not a block scalar and not tagged !!str.
	Plain  bool
	Items  []*Node
	Fields []Field
}

// Field is a member of a Map. Its Value is never nil.
type Field struct {
	Key   string
	Line  int
	Value *Node
}

// Error is a fault in a document. It never quotes the document.
type Error struct {
	// Line is 0 for a fault of the whole document.
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// IsNull reports whether the node is null, left blank or an empty document.
func (n *Node) IsNull() bool {
	if n == nil {
		return true
	}
	switch n.Text {
	case "", "~", "null", "Null", "NULL":
		return n.Kind == Scalar && n.Plain
	}
	return false
}

// Value returns the node as a JSON value, by the core schema of YAML 1.2.
func (n *Node) Value() (any, error) {
	if n.IsNull() {
		return nil, nil
	}
	var err error
	switch {
	case n.Kind == List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			if items[i], err = item.Value(); err != nil {
				return nil, err
			}
		}
		return items, nil
	case n.Kind == Map:
		object := make(map[string]any, len(n.Fields))
		for _, f := range n.Fields {
			if object[f.Key], err = f.Value.Value(); err != nil {
				return nil, err
			}
		}
		return object, nil
	case n.Plain:
		return n.plainValue()
	}
	return n.Text, nil
}

var (
	decimal   = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	otherBase = regexp.MustCompile(`^0(o[0-7]+|x[0-9a-fA-F]+)$`)
	notFinite = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

func (n *Node) plainValue() (any, error) {
	text := n.Text
	switch {
	case text == "true" || text == "True" || text == "TRUE":
		return true, nil
	case text == "false" || text == "False" || text == "FALSE":
		return false, nil
	case notFinite.MatchString(text):
		return nil, &Error{n.Line, "JSON has no infinity or NaN; give a number, or quote the value if it is text"}
	case decimal.MatchString(text):
		text = jsonSpelling(text)
	case otherBase.MatchString(text):
		// Changing the base is quadratic, so the length is checked first.
		if text = strings.Repeat("1", len(text)); jsonval.CheckNumber(text) == nil {
			number, _ := new(big.Int).SetString(n.Text, 0)
			text = number.String()
		}
	default:
		return text, nil
	}
	if err := jsonval.CheckNumber(text); err != nil {
		return nil, &Error{n.Line, err.Error() + "; quote the value if it is text"}
	}
	return json.Number(text), nil
}

// jsonSpelling rewrites what YAML allows in a decimal and JSON does not: +1, 007, .5 and 5.
func jsonSpelling(text string) string {
	var sign, exponent string
	if text[0] == '-' {
		sign = "-"
	}
	text = strings.TrimLeft(text, "+-")
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		text, exponent = text[:i], text[i:]
	}
	text = strings.TrimLeft(strings.TrimSuffix(text, "."), "0")
	if text == "" || text[0] == '.' {
		text = "0" + text
	}
	return sign + text + exponent
}
