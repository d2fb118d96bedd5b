package params

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

func fanOut() string {
	text := `{"$ref": "#/definitions/0", "definitions": {"60": {}`
	for i := range 60 {
		text += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/definitions/%d"}, {"$ref": "#/definitions/%[2]d"}]}`, i, i+1)
	}
	return text + "}}"
}

func TestNoSchemaMakesUsFetchAnything(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, why := range map[string]string{
		`{"$ref": "URL/a.json"}`:                                                              "points outside",
		`{"$ref": "file://` + file + `"}`:                                                     "points outside",
		`{"id": "URL/", "properties": {"a": {"$ref": "a.json"}}}`:                             "points outside",
		`{"properties": {"a": {"$id": "URL/", "items": {"$ref": "b"}}}}`:                      "points outside",
		`{"$ref": "#/default", "default": {"$ref": "URL"}}`:                                   "points outside",
		`{"$schema": "https://json-schema.org/draft/2020-12/schema", "$dynamicRef": "URL#a"}`: "points outside",
		`{"$schema": "URL/meta", "properties": {"a": {"$schema": "URL/meta"}}}`:               "",
		`{"$id": "URL/a", "properties": {"a": {"$ref": "URL/a"}}}`:                            "",
	} {
		s := Compile([]byte(strings.ReplaceAll(text, "URL", server.URL)))
		mentions(t, text, s.Unusable(), why)
		Check(object(t, `{a: [1]}`), nil, s, standard())
	}
	if calls.Load() != 0 {
		t.Errorf("the server got %d requests", calls.Load())
	}
}

func brokenSchemas() map[string]string {
	return map[string]string{
		`{"allOf": [{"$ref": "#"}]}`: "cycle",
		`{"properties": {"a": {"$ref": "#/properties/b"}, "b": {"not": {"$ref": "#/properties/a"}}}}`: "cycle",
		`{"dependencies": {"a": {"$ref": "#"}}}`:                                                      "cycle",
		fanOut():                                                                                      "unfold",
		`{"maximum": 1e999999999}`:                                                                    "exponent",
		`{"enum": [[1e999999999]]}`:                                                                   "exponent",
		`{"multipleOf": 0}`:                                                                           "above 0",
		`{"minLength": -1}`:                                                                           "whole number",
		`{"pattern": "("}`:                                                                            "not a valid regular expression",
		`{"properties": {"a": {"type": "Database"}}}`:                                                 `at #/properties/a/type, "Database" is not`,
		`{"properties": {"a": {"required": true}}}`:                                                   "list of strings",
		`{"required": ["` + strings.Repeat("a", 50) + `!"], "patternProperties": {"^(?=a)(a+)+$": {}}}`: "too long",
		`[]`: "must be an object",
		`{`:  "not valid JSON",
	}
}

func TestABrokenSchemaSaysWhy(t *testing.T) {
	for text, why := range brokenSchemas() {
		mentions(t, clip(text, 60), Compile([]byte(text)).Unusable(), why)
	}
}

// costly is input that would take without end, or all memory, if let be.
type costly struct {
	name, schema string
	value        any
	refusal      string
}

func costlyInputs() []costly {
	var deep any = "x"
	for range 60 {
		deep = map[string]any{"v": deep}
	}
	distinct, keys := make([]any, 140_000), map[string]any{}
	for i := range distinct {
		distinct[i], keys["k"+strconv.Itoa(i%80_000)] = json.Number(strconv.Itoa(i)), true
	}
	return []costly{
		{"backtracking", `{pattern: "^(?=a)(a+)+$"}`, strings.Repeat("a", 60) + "!", "v: could not be checked in time"},
		{"backtracking often", `{items: {pattern: "^(?=a)(a+)+$"}}`, slices.Repeat([]any{strings.Repeat("a", 17) + "!"}, 20_000), "could not be checked in time"},
		{"backtracking under not", `{not: {pattern: "^(?=a)(a+)+$"}}`, strings.Repeat("a", 60) + "!", "could not be checked in time"},
		{"backtracking on a key", `{patternProperties: {"^(?=a)(a+)+$": {}}}`, map[string]any{strings.Repeat("a", 60) + "!": "x"}, "could not be checked in time"},
		{"nested repeats", `{pattern: "^(a+)+$"}`, strings.Repeat("a", 60) + "!", "must match the pattern"},
		{"a wide pattern on long text", `{pattern: "(a?){1000}b"}`, strings.Repeat("a", 1<<20), "could not be checked in time"},
		{"branching at every level", `{anyOf: [{$ref: "#"}, {$ref: "#"}]}`, deep, "too deeply nested"},
		{"an alias bomb", `{type: object}`, aliasBomb(), "v: must be an object"},
		{"many alias bombs", `{items: {type: object}}`, slices.Repeat([]any{aliasBomb()}, 1500), "and 1480 more"},
		{"a huge exponent", `{type: number, multipleOf: 3}`, "1e999999", "v: must be a number"},
		{"many faults", `{items: {type: string}}`, slices.Repeat([]any{json.Number("1")}, 300_000), "and 299980 more"},
		{"many texts", `{items: {type: array}}`, slices.Repeat([]any{"[a]"}, 170_000), "too large"},
		{"a long text", `{type: array, items: {type: string}}`, "[" + strings.Repeat(`"ab", `, 100_000) + `"ab"]`, ""},
		{"many unknown keys", `{additionalProperties: false}`, keys, "and 79980 more"},
		{"many distinct items", `{uniqueItems: true, items: {type: integer}}`, distinct, ""},
	}
}

func TestCostlyInputGetsAnAnswer(t *testing.T) {
	for _, c := range costlyInputs() {
		got := Check(map[string]any{"v": c.value}, nil, schema(t, `{properties: {v: `+c.schema+`}}`), standard())
		mentions(t, c.name, got.Refusal, c.refusal)
	}
}

func BenchmarkCostlyInput(b *testing.B) {
	for _, c := range costlyInputs() {
		b.Run(c.name, func(b *testing.B) {
			s := schema(b, `{properties: {v: `+c.schema+`}}`)
			b.ReportAllocs()
			for b.Loop() {
				Check(map[string]any{"v": c.value}, nil, s, standard())
			}
		})
	}
}
