package jsonval

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes a value compactly, with sorted keys and numbers as they were read.
func Encode(v any) []byte {
	return appendValue(make([]byte, 0, 128), v, false)
}

// Canonical is like Encode, but gives the same bytes for values that are Equal.
func Canonical(v any) []byte {
	return appendValue(nil, v, true)
}

func appendValue(b []byte, v any, canonical bool) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return strconv.AppendBool(b, v)
	case string:
		// The only error is invalid UTF-8, which comes out as U+FFFD.
		b, _ = jsontext.AppendQuote(b, v)
		return b
	case json.Number:
		if canonical {
			return append(b, normalize(v)...)
		}
		return append(b, v...)
	case []any:
		b = append(b, '[')
		for i, item := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, item, canonical)
		}
		return append(b, ']')
	case map[string]any:
		keys := make([]string, 0, 16)
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		b = append(b, '{')
		for i, key := range keys {
			if i > 0 {
				b = append(b, ',')
			}
			b, _ = jsontext.AppendQuote(b, key)
			b = appendValue(append(b, ':'), v[key], canonical)
		}
		return append(b, '}')
	}
	panic(fmt.Sprintf("jsonval: %T is not a JSON value", v))
}
