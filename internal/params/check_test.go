package params

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"osbproxy/internal/yamldoc"
)

func TestStringsBecomeWhatTheSchemaAsksFor(t *testing.T) {
	for _, c := range [][3]string{
		{`{type: integer}`, `"20"`, `20`},
		{`{type: integer}`, `"20.0"`, `20`},
		{`{type: integer}`, `"9007199254740993"`, `9007199254740993`},
		{`{type: number}`, `"1.50"`, `1.50`},
		{`{type: boolean}`, `"True"`, `true`},
		{`{type: [integer, "null"]}`, `"-3"`, `-3`},
		{`{enum: [1, 2]}`, `"2"`, `2`},
		{`{type: array, items: {type: string}}`, `"[no, 007, 1.10, 2024-01-01, true, 1e999999]"`, `["no", "007", "1.10", "2024-01-01", "true", "1e999999"]`},
		{`{type: array}`, `'[1, "2", {"a": null}]'`, `[1, "2", {a: null}]`},
		{`{type: array, items: {type: integer}}`, `["1", 2]`, `[1, 2]`},
		{`{type: array, items: [{type: integer}], additionalItems: {type: boolean}}`, `["1", "true"]`, `[1, true]`},
		{`{type: object}`, `"cpu: 2"`, `{cpu: 2}`},
		{`{type: object, additionalProperties: {type: array, items: {type: integer}}}`, `'a: "[1, ''2'']"'`, `{a: [1, 2]}`},
		{`{patternProperties: {"^n(?!o)": {type: integer}}}`, `{n1: "1", no: "1"}`, `{n1: 1, no: "1"}`},
		{`{allOf: [{$ref: "#/definitions/count"}]}`, `"1"`, `1`},
		{`{anyOf: [{type: integer}, {type: boolean}]}`, `"false"`, `false`},
		{`{oneOf: [{properties: {a: {type: integer}}}, {properties: {b: {type: boolean}}}]}`, `{a: "1"}`, `{a: 1}`},
		{`{if: {required: [a]}, then: {properties: {a: {type: integer}}}}`, `{a: "1"}`, `{a: 1}`},
		{`{$ref: "#"}`, `{v: {n: "1"}}`, `{v: {n: 1}}`},
		// What is ambiguous, or may be a string, stays.
		{`{}`, `"20"`}, {`{type: [string, integer]}`, `"20"`}, {`{anyOf: [{type: integer}, {}]}`, `"20"`},
		{`{oneOf: [{properties: {a: {type: integer}}}, {properties: {a: {type: string}}}]}`, `{a: "1"}`},
		{`{type: integer}`, `"1,000"`}, {`{type: integer}`, `"1.5"`}, {`{type: integer}`, `"007"`}, {`{type: integer}`, `""`},
		{`{type: number}`, `"1e999999"`}, {`{type: number}`, `"NaN"`}, {`{type: boolean}`, `"yes"`}, {`{type: string}`, `20`},
		{`{type: array}`, `"a,b"`}, {`{type: array}`, `"a: b"`}, {`{type: array}`, `"[1e999999]"`}, {`{type: object}`, `"{a: 1, a: 2}"`},
	} {
		if c[2] == "" {
			c[2] = c[1]
		}
		s := schema(t, `{definitions: {count: {type: integer}}, properties: {n: {type: integer}, v: `+c[0]+`}}`)
		in := object(t, `{v: `+c[1]+`}`)
		expect(t, c[0], Convert(in, s), `{v: `+c[2]+`}`)
		expect(t, "the input afterwards", in, `{v: `+c[1]+`}`)
	}
}

func TestFaultsReadTheSameUnderEveryDraft(t *testing.T) {
	const pets = `{oneOf: [{properties: {kind: {enum: [cat]}, lives: {maximum: 9}}}, {required: [a, b], properties: {kind: {enum: [dog]}}}]}`
	for _, c := range [][3]string{
		{`{maximum: 1024}`, `2048`, "v: must be at most 1024"},
		{`{minimum: 0.5, exclusiveMinimum: true}`, `0.5`, "v: must be more than 0.5"},
		{`{multipleOf: 0.1}`, `0.3`, ""},
		{`{type: integer}`, `secret`, "v: must be an integer, not a string"},
		{`{enum: [a, 1]}`, `secret`, `v: must be one of "a", 1`},
		{`{enum: [9007199254740992]}`, `9007199254740993`, "v: must be 9007199254740992"},
		{`{enum: [1]}`, `1e400`, "v: must be 1"},
		{`{uniqueItems: true}`, `[9007199254740992, 9007199254740993]`, ""},
		{`{uniqueItems: true}`, `[1, 2, 1.0]`, "v: must not repeat an item (items 0 and 2 are equal)"},
		{`{items: {maxLength: 1}}`, `[a, secret]`, "v[1]: must have at most 1 character"},
		{`{items: [{}], additionalItems: false}`, `[a, b]`, "v[1]: is not allowed"},
		{`{pattern: "^(?!admin)"}`, `admin1`, "v: must match the pattern ^(?!admin)"},
		{`{pattern: "^(?!admin)"}`, `user`, ""},
		{`{format: ipv4}`, `secret`, "v: must be a valid ipv4"},
		{`{format: ipv4}`, `4`, ""},
		{`{format: colour, x-vendor: {$ref: "http://nowhere.invalid"}, required: null}`, `secret`, ""},
		{`{required: [a, b]}`, `{}`, "v.a: is required; v.b: is required"},
		{`{dependencies: {a: [b]}}`, `{a: 1}`, "v.b: is required when a is given"},
		{`{additionalProperties: false, properties: {storage_gb: {}}}`, `{storage_bg: 1, "x\ny": 1}`, `v.storage_bg: is not a known key (did you mean storage_gb?); v.x\ny: is not a known key`},
		{`{not: {type: string}}`, `secret`, "v: must not have a form that the schema rules out"},
		{`{anyOf: [{type: integer}, {type: boolean}]}`, `secret`, "v: must be a boolean or an integer, not a string"},
		{`{oneOf: [{}, {}]}`, `1`, "v: must match exactly one of the allowed forms, but matches several"},
		{pets, `{kind: dog}`, "v.a: is required; v.b: is required"},
		{pets, `{kind: cat, lives: 10}`, "v.lives: must be at most 9"},
		{`{properties: {$ref: {type: string}, id: {enum: [{$ref: x}]}}}`, `{$ref: 1}`, "v.$ref: must be a string, not a number"},
	} {
		for _, draft := range []string{"draft-04", "draft-06", "draft-07", "draft/2019-09", "draft/2020-12"} {
			s := schema(t, `{$schema: "http://json-schema.org/`+draft+`/schema#", properties: {v: `+c[0]+`}}`)
			if got := strings.Join(Check(object(t, `{v: `+c[1]+`}`), nil, s, standard()).Faults, "; "); got != c[2] {
				t.Errorf("%s, %s: got %q, want %q", draft, c[0], got, c[2])
			}
		}
	}
}

func TestEachDraftHasItsOwnKeywords(t *testing.T) {
	const (
		draft4 = `$schema: "http://json-schema.org/draft-04/schema#", `
		latest = `$schema: "https://json-schema.org/draft/2020-12/schema", `
		beside = `definitions: {a: {}}, properties: {v: {$ref: "#/definitions/a", maximum: 0}}`
	)
	for _, c := range [][3]string{
		{draft4 + `properties: {v: {const: 2}}`, `{v: 1}`, ""},
		{`properties: {v: {const: 2}}`, `{v: 1}`, "v: must be 2"},
		{draft4 + beside, `{v: 1}`, ""},
		{latest + beside, `{v: 1}`, "v: must be at most 0"},
		{`additionalProperties: {propertyNames: {maxLength: 1}}`, `{a: {xx: 1}, b: {}, c: {}}`, `a: the key name "xx" must have at most 1 character`},
		{latest + `allOf: [{properties: {a: {}}}], unevaluatedProperties: false`, `{a: 1, b: 1}`, "b: is not allowed"},
		{latest + `properties: {v: {prefixItems: [{type: string}], items: {$ref: "#n"}}}, $defs: {n: {$anchor: n, type: integer}}`, `{v: [a, "1", x]}`, "v[2]: must be an integer, not a string"},
		{latest + `$dynamicAnchor: t, properties: {n: {maximum: 1}, v: {$dynamicRef: "#t"}}`, `{v: {n: 2}}`, "v.n: must be at most 1"},
		{`$id: "http://example.invalid/a.json", properties: {v: {$ref: "b.json"}}, definitions: {b: {$id: b.json, maximum: 1}}`, `{v: 2}`, "v: must be at most 1"},
		{`properties: {v: {$ref: "#/definitions/a~1b%20c"}}, definitions: {"a/b c": {maximum: 1}}`, `{v: 2}`, "v: must be at most 1"},
	} {
		if got := strings.Join(Check(object(t, c[1]), nil, schema(t, "{"+c[0]+"}"), standard()).Faults, "; "); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
}

func TestModesRefuseWarnOrForward(t *testing.T) {
	s := schema(t, sizes)
	for _, c := range []struct {
		schema                 *Schema
		request                string
		validation, undeclared Mode
		result                 Validation
		warning, refusal       string
	}{
		{s, `{size: 1}`, Strict, Strict, Passed, "", ""},
		{s, `{size: 500}`, Strict, Warn, Failed, "", "The parameters are not valid: size: must be at most 100."},
		{s, `{size: 500}`, Warn, Warn, Failed, "size: must be at most 100", ""},
		{s, `{size: 500}`, Ignore, Warn, Ignored, "", ""},
		{s, `{siez: 1}`, Warn, Strict, Failed, "", "siez: is not declared by the plan's schema (did you mean size?)"},
		{s, `{siez: 1}`, Strict, Warn, Passed, "did you mean size?", ""},
		{s, `{siez: 1}`, Strict, Ignore, Passed, "", ""},
		{schema(t, `{type: object}`), `{a: 1}`, Strict, Strict, Passed, "", ""},
		{schema(t, `{properties: {b: {}}, additionalProperties: {}}`), `{a: 1}`, Strict, Strict, Passed, "", ""},
		{schema(t, `{required: [a]}`), ``, Strict, Warn, Failed, "", "a: is required"},
		{Compile([]byte(" null ")), `{a: 1}`, Strict, Strict, NoSchema, "", ""},
		{Compile([]byte(`{"$ref": "#/gone"}`)), `{a: 1}`, Strict, Strict, UnusableSchema, `"#/gone" points to nothing`, ""},
	} {
		got := Check(object(t, c.request), nil, c.schema, Rules{Convert: true, Validation: c.validation, Undeclared: c.undeclared})
		if got.Validation != c.result || got.Rewritten {
			t.Errorf("%+v: got %+v", c, got)
		}
		mentions(t, "warnings", strings.Join(got.Warnings, "\n"), c.warning)
		mentions(t, "refusal", got.Refusal, c.refusal)
	}
}

func TestARefusalListsTheFirstTwentyFaults(t *testing.T) {
	c := Check(map[string]any{"v": slices.Repeat([]any{true}, 100_000)}, nil, schema(t, `{properties: {v: {items: {type: string}}}}`), standard())
	mentions(t, "refusal", c.Refusal, "v[19]: must be a string, not a boolean; and 99980 more.")
}

func TestDefaultsLieUnderTheUsersValues(t *testing.T) {
	s := schema(t, `{properties: {limits: {type: object}, tags: {}, size: {default: 5}}}`)
	c := Check(object(t, `{limits: "cpu: 2", tags: [b]}`), object(t, `{limits: {cpu: 1, mem: 1}, tags: [a], owner: ops}`), s, standard())
	expect(t, "values", c.Values, `{limits: {cpu: 2, mem: 1}, tags: [b], owner: ops}`)
	if !c.Rewritten || c.Warnings != nil {
		t.Errorf("got %+v", c)
	}
}

func values(text string) (Values, error) {
	doc, err := yamldoc.Parse([]byte(text))
	if err != nil {
		return Values{}, err
	}
	return NewValues(doc)
}

func TestValuesFilesKeepWhatWasTyped(t *testing.T) {
	s := schema(t, `{additionalProperties: {type: string}, properties: {size: {type: integer}, limits: {}}}`)
	base, err := values("limits: {cpu: 1, mem: 2}\nversion: 9")
	if err != nil {
		t.Fatal(err)
	}
	const clean = "version: 1.10\nagent: 007\ncountry: no\nday: 2024-01-01\nsize: \"20\"\nlimits: {cpu: 4}\n"
	for _, text := range []string{
		clean,
		"\ufeff# ours\r\n\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"),
		`{"version": 1.10, "agent": "007", "country": "no", "day": "2024-01-01", "size": 20, "limits": {"cpu": 4}}`,
	} {
		v, err := values(text)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, fmt.Sprintf("%q", text), v.Over(base).Resolve(s), `{version: "1.10", agent: "007", country: "no", day: "2024-01-01", size: 20, limits: {cpu: 4, mem: 2}}`)
	}
	expect(t, "the base afterwards", Values{}.Over(base).Resolve(nil), `{limits: {cpu: 1, mem: 2}, version: 9}`)
	for _, bad := range []string{"[a]", "text", "n: 1e999999", aliasBomb()} {
		if _, err := values(bad); err == nil {
			t.Errorf("%.30q was accepted", bad)
		}
	}
}
