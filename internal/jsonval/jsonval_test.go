package jsonval

import (
	"bytes"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) any {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%.80s): %v", text, err)
	}
	return v
}

func TestValuesKeepEveryDigit(t *testing.T) {
	const text = `{"a":[9007199254740993,1.10,-0,1E+400],"b":"<é\u0000>","c":null}`
	if got := Encode(mustParse(t, text)); string(got) != text {
		t.Errorf("got %s, want %s", got, text)
	}
}

func TestEqualComparesValuesNotSpellings(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{`1`, `1.0`, true}, {`100`, `1e2`, true}, {`0.010`, `1E-2`, true}, {`-0.0`, `0`, true},
		{`{"a":1,"b":2}`, `{"b":2,"a":1}`, true}, {`null`, `null`, true},
		{`9007199254740993`, `9007199254740992`, false}, {`-1`, `1`, false}, {`10`, `1`, false},
		{`[1,2]`, `[2,1]`, false}, {`{"a":null}`, `{}`, false}, {`"1"`, `1`, false}, {`null`, `[]`, false},
	} {
		a, b := mustParse(t, c.a), mustParse(t, c.b)
		if Equal(a, b) != c.want || bytes.Equal(Canonical(a), Canonical(b)) != c.want {
			t.Errorf("%s against %s: want equal = %v", c.a, c.b, c.want)
		}
	}
}

func TestBadInputIsNamedAndNeverQuoted(t *testing.T) {
	for text, want := range map[string]string{
		``:                                 "empty",
		`{"a":"secret`:                     "ends too early",
		`{"a":secret}`:                     "byte 6",
		`{"a":1} secret`:                   "more follows",
		`{"x":{"a":1,"\u0061":"secret"}}`:  `duplicate key "a"`,
		"\"secret\xff\"":                   "UTF-8",
		`1e401`:                            "exponent",
		`1e-99999999999999999999`:          "exponent",
		strings.Repeat("1", 1001):          "longer than 1000",
		strings.Repeat("[", 65) + "secret": "64 levels",
	} {
		_, err := Parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Parse(%.40q) = %v, want an error about %q", text, err, want)
		}
	}
	mustParse(t, strings.Repeat("[", 64)+strings.Repeat("]", 64))
	mustParse(t, strings.Repeat("1", 1000))
}
