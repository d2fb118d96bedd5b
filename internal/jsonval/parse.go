// Package jsonval reads, writes and compares JSON values without losing a digit.
//
// A value is nil, bool, string, json.Number, []any or map[string]any. Values
// are shared freely, so nobody changes one in place.
package jsonval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits keep the cost of every later step, such as comparing and
// validating numbers, in proportion to the size of the text.
const (
	maxDepth        = 64
	maxLenientDepth = 512
	maxNumberLength = 1000
	maxExponent     = 400
)

// ErrNotObject is returned for valid JSON that is not an object.
var ErrNotObject = errors.New("it is not a JSON object")

// Member is a top-level member of an object, with its place in the text.
type Member struct {
	Name  string
	Value any
	// Start is the offset of the name, ValueStart that of the value, and End
	// that of the first byte after the value.
	Start, ValueStart, End int
}

// Parse reads one value within the limits that apply to requests. Its errors
// never quote a value.
func Parse(data []byte) (any, error) {
	return parse(data, false, func(p *parser) (any, error) { return p.value(0) })
}

// ParseLenient reads what a broker published, which we are in no position to
// refuse: the last of duplicate keys wins and numbers are not checked.
func ParseLenient(data []byte) (any, error) {
	return parse(data, true, func(p *parser) (any, error) { return p.value(0) })
}

// Members is Parse for an object whose text will be edited in place.
func Members(data []byte) ([]Member, error) {
	return parse(data, false, (*parser).members)
}

// MembersLenient is to Members what ParseLenient is to Parse.
func MembersLenient(data []byte) ([]Member, error) {
	return parse(data, true, (*parser).members)
}

// CheckNumber refuses the text of a number that is past the limits.
func CheckNumber(text string) error {
	if len(text) > maxNumberLength {
		return fmt.Errorf("a number is longer than %d characters", maxNumberLength)
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		if exp, err := strconv.Atoi(text[i+1:]); err != nil || exp > maxExponent || exp < -maxExponent {
			return fmt.Errorf("a number has an exponent beyond ±%d", maxExponent)
		}
	}
	return nil
}

type parser struct {
	dec     jsontext.Decoder
	buf     bytes.Buffer
	data    []byte
	lenient bool
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func parse[T any](data []byte, lenient bool, read func(*parser) (T, error)) (T, error) {
	p := parsers.Get().(*parser)
	p.buf, p.data, p.lenient = *bytes.NewBuffer(data), data, lenient
	// Duplicates are found in the map that is built anyway.
	p.dec.Reset(&p.buf, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(lenient))
	defer func() {
		p.buf, p.data = bytes.Buffer{}, nil
		p.dec.Reset(&p.buf)
		parsers.Put(p)
	}()

	var none T
	v, err := read(p)
	if err != nil {
		return none, describe(data, err)
	}
	if end := int(p.dec.InputOffset()); len(bytes.Trim(data[end:], " \t\r\n")) > 0 {
		return none, fmt.Errorf("it is not valid JSON: more follows after byte %d", end)
	}
	return v, nil
}

// describe replaces the decoder's errors, which quote the input.
func describe(data []byte, err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty, where JSON is expected")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is not valid JSON: it ends too early")
	case !errors.As(err, &syntax):
		return err
	case !utf8.Valid(data):
		return errors.New("it is not valid JSON: it is not UTF-8")
	}
	return fmt.Errorf("it is not valid JSON at byte %d", syntax.ByteOffset+1)
}

func (p *parser) value(depth int) (any, error) {
	tok, err := p.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch tok.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return tok.Bool(), nil
	case '"':
		return tok.String(), nil
	case '0':
		text := tok.String()
		if p.lenient {
			return json.Number(text), nil
		}
		return json.Number(text), CheckNumber(text)
	}
	limit := maxDepth
	if p.lenient {
		limit = maxLenientDepth
	}
	if depth >= limit {
		return nil, fmt.Errorf("it is nested more than %d levels deep", limit)
	}
	if tok.Kind() == '[' {
		return p.array(depth + 1)
	}
	return p.object(depth+1, nil)
}

func (p *parser) array(depth int) ([]any, error) {
	items := []any{}
	for p.dec.PeekKind() != ']' {
		item, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.dec.ReadToken()
	return items, err
}

// object reads up to the closing brace, noting each member in found if that is given.
func (p *parser) object(depth int, found *[]Member) (map[string]any, error) {
	object := map[string]any{}
	for p.dec.PeekKind() != '}' {
		before := int(p.dec.InputOffset())
		tok, err := p.dec.ReadToken()
		if err != nil {
			return nil, err
		}
		name, afterName := tok.String(), int(p.dec.InputOffset())
		if _, twice := object[name]; twice && !p.lenient {
			return nil, fmt.Errorf("it has the duplicate key %.100q; give each key once", name)
		}
		value, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		object[name] = value
		if found != nil {
			*found = append(*found, Member{name, value, p.skip(before), p.skip(afterName), int(p.dec.InputOffset())})
		}
	}
	_, err := p.dec.ReadToken()
	return object, err
}

// skip returns the offset of the token that follows offset i.
func (p *parser) skip(i int) int {
	return len(p.data) - len(bytes.TrimLeft(p.data[i:], " \t\r\n,:"))
}

func (p *parser) members() ([]Member, error) {
	tok, err := p.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if tok.Kind() != '{' {
		return nil, ErrNotObject
	}
	found := make([]Member, 0, 8)
	_, err = p.object(1, &found)
	return found, err
}
