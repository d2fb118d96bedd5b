package params

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"osbproxy/internal/jsonval"
)

const secret = "s3cr3t"

func drawValue(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
	case kind == 0 && depth > 0:
		return drawObject(t, depth-1)
	case kind == 1 && depth > 0:
		return []any{drawValue(t, depth-1), drawValue(t, depth-1)}
	}
	return rapid.SampledFrom([]any{nil, true, "true", "1", "[1, 2]", "a: 1", secret, json.Number("1"), json.Number("2.0"), json.Number("2.5")}).Draw(t, "scalar")
}

func drawKey(t *rapid.T) string {
	return rapid.SampledFrom([]string{"a", "b", "c", "a.b"}).Draw(t, "key")
}

func drawObject(t *rapid.T, depth int) map[string]any {
	out := map[string]any{}
	for range rapid.IntRange(0, 3).Draw(t, "members") {
		out[drawKey(t)] = drawValue(t, depth)
	}
	return out
}

func drawSchema(t *rapid.T, depth int) map[string]any {
	out := map[string]any{}
	keywords := []string{"type", "required", "enum", "maximum", "uniqueItems", "readOnly", "additionalProperties"}
	if depth > 0 {
		keywords = append([]string{"properties", "properties", "oneOf", "anyOf", "allOf", "items", "not", "dependencies", "if"}, keywords...)
	}
	for range rapid.IntRange(0, 3).Draw(t, "keywords") {
		switch keyword := rapid.SampledFrom(keywords).Draw(t, "keyword"); keyword {
		case "type":
			out[keyword] = rapid.SampledFrom([]string{"integer", "number", "string", "boolean", "array", "object"}).Draw(t, "type")
		case "required":
			out[keyword] = []any{drawKey(t)}
		case "enum":
			out[keyword] = []any{json.Number("2"), "1", true}
		case "maximum":
			out[keyword] = json.Number("2")
		case "uniqueItems", "readOnly", "additionalProperties":
			out[keyword] = rapid.Bool().Draw(t, keyword)
		case "properties", "dependencies":
			out[keyword] = map[string]any{drawKey(t): drawSchema(t, depth-1), drawKey(t): drawSchema(t, depth-1)}
		case "oneOf", "anyOf", "allOf":
			out[keyword] = []any{drawSchema(t, depth-1), drawSchema(t, depth-1)}
		case "if":
			out["if"], out["then"] = drawSchema(t, depth-1), drawSchema(t, depth-1)
		default:
			out[keyword] = drawSchema(t, depth-1)
		}
	}
	return out
}

func drawCompiled(t *rapid.T) *Schema {
	s := Compile(jsonval.Encode(drawSchema(t, 3)))
	if !s.Usable() {
		t.Fatal(s.Unusable())
	}
	return s
}

func TestBothEnginesAgreeAndNoMessageHoldsAValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawCompiled(t)
		modern, err := s.modern()
		if err != nil {
			t.Fatal(err)
		}
		for range 10 {
			body := drawObject(t, 2)
			if s.classic.accepts(body) != modern.accepts(body) {
				t.Fatalf("the engines differ on %s", jsonval.Encode(body))
			}
			c, d := Check(body, nil, s, standard()), Decide(Update{Requested: body, Schema: s, Rules: standard()})
			if text := c.Refusal + d.Refusal + strings.Join(append(c.Warnings, d.Warnings...), ""); strings.Contains(text, secret) {
				t.Fatal(text)
			}
		}
	})
}

func TestResendingTheProvisionChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		create, update := drawCompiled(t), drawCompiled(t)
		for range 10 {
			request, defaults := drawObject(t, 2), Convert(drawObject(t, 2), create)
			stored := Check(request, defaults, create, standard()).Values
			if rapid.Bool().Draw(t, "observed") {
				stored, defaults = request, nil
			}
			d := Decide(Update{Requested: request, Held: holding(stored), Defaults: defaults, Schema: update, Create: create, Rules: standard()})
			for key, decision := range d.Decisions {
				if decision != Unchanged && decision != Required {
					t.Fatalf("%s is %s in %s", key, decision, jsonval.Encode(request))
				}
			}
		}
	})
}

func TestEveryChangeIsForwardedOrWithheldAndThenSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		u := Update{Schema: drawCompiled(t), Rules: standard(), Held: holding(drawObject(t, 2))}
		for range 10 {
			u.Requested = drawObject(t, 2)
			d := Decide(u)
			maps.Copy(u.Held, holding(d.Apply))
			u.Withheld = d.Withheld
			again := Decide(u)
			for key, want := range d.Converted {
				_, drifts := d.Withheld[joinPath([]string{key})]
				held := Convert(map[string]any{key: u.Held[key].Value}, u.Schema)[key]
				if !hasMembers(want) && !drifts && (!u.Held[key].Known || !jsonval.Equal(held, want)) {
					t.Fatalf("the change to %s was lost", key)
				}
				if again.Decisions[key] == Changed {
					t.Fatalf("%s is changed twice", key)
				}
			}
			if len(d.Forward) > 0 && (d.Validation == Passed) != new(walker).accepts(u.Schema, d.Forward) {
				t.Fatalf("%s is recorded as %s", jsonval.Encode(d.Forward), d.Validation)
			}
		}
	})
}

func FuzzConvert(f *testing.F) {
	for _, seed := range []string{"20", "True", "[no, 007]", "cpu: 2", "1e999999", `["[1]", {a: "2"}]`, "&a [*a]", aliasBomb()} {
		f.Add(seed)
	}
	s := schema(f, `{properties: {v: {type: [integer, boolean, array, object], items: {$ref: "#/properties/v"}}, s: {type: array, items: {type: string}}, n: {type: number}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		once := Convert(map[string]any{"v": text, "s": text, "n": text}, s)
		if _, err := jsonval.Parse(jsonval.Encode(once)); err != nil {
			t.Fatalf("the result is no valid request: %v", err)
		}
		if len(text) < 100 && !strings.Contains(text, "*") && !jsonval.Equal(Convert(once, s), once) {
			t.Fatal("converting twice differs from converting once")
		}
	})
}

func FuzzSchema(f *testing.F) {
	const body = `{"size": "2", "data": {"edition": "a", "memory": [1, 1]}, "a": null}`
	for text := range brokenSchemas() {
		f.Add(text, body)
	}
	for _, text := range []string{sizes, sized, nested, `{properties: {data: {$ref: "#"}}, oneOf: [{required: [a]}, {propertyNames: false}], dependencies: {size: [b]}}`} {
		f.Add(string(jsonval.Encode(object(f, text))), body)
	}
	f.Fuzz(func(t *testing.T, text, body string) {
		s := Compile([]byte(text))
		if s.Usable() {
			if _, err := s.modern(); err != nil {
				t.Fatalf("a usable schema can't explain its faults: %v", err)
			}
		}
		Summarize(s, s, nil)
		parsed, _ := jsonval.Parse([]byte(body))
		request, _ := parsed.(map[string]any)
		if c := Check(request, nil, s, standard()); (c.Validation == Failed) != (c.Refusal != "") {
			t.Fatalf("%s goes with refusal %q", c.Validation, c.Refusal)
		}
		d := Decide(Update{Requested: request, Schema: s, Create: s, Rules: standard()})
		for key := range request {
			if d.Decisions[key] == "" {
				t.Fatalf("%q has no decision", key)
			}
		}
	})
}

// wideSchema has alternating integer and string keys; 500 of them make 64 kB.
func wideSchema(keys int) []byte {
	properties := map[string]any{}
	for i := range keys {
		property := map[string]any{"type": "integer", "maximum": json.Number("1000"), "description": strings.Repeat("words ", 12)}
		if i%2 == 1 {
			property["type"] = "string"
		}
		properties["key_"+strconv.Itoa(i)] = property
	}
	return jsonval.Encode(map[string]any{"type": "object", "additionalProperties": false, "properties": properties})
}

func BenchmarkDecideTenKeysOneChanged(b *testing.B) {
	for _, keys := range []int{10, 500} {
		b.Run(strconv.Itoa(keys)+" properties", func(b *testing.B) {
			s, request := Compile(wideSchema(keys)), map[string]any{}
			for i := range 10 {
				request["key_"+strconv.Itoa(i)] = []any{json.Number("1"), "text"}[i%2]
			}
			u := Update{Requested: request, Held: holding(request), Schema: s, Create: s, Rules: standard()}
			request["key_0"] = json.Number("2")
			b.ReportAllocs()
			for b.Loop() {
				if d := Decide(u); len(d.Forward) != 1 || d.Validation != Passed {
					b.Fatalf("%+v", d)
				}
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, keys := range []int{500, maxSubschemas - 2} {
		for _, draft := range []string{"draft-04", "draft/2020-12"} {
			b.Run(strconv.Itoa(keys)+" properties "+draft, func(b *testing.B) {
				raw := append([]byte(`{"$schema": "http://json-schema.org/`+draft+`/schema",`), wideSchema(keys)[1:]...)
				b.ReportAllocs()
				for b.Loop() {
					if !Compile(raw).Usable() {
						b.Fatal("unusable")
					}
				}
			})
		}
	}
}
