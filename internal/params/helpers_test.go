package params

import (
	"flag"
	"os"
	"strings"
	"testing"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/yamldoc"
)

// TestMain seeds the properties. A -rapid.seed on the command line still wins.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "20240607"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func standard() Rules {
	return Rules{Send: SendChanged, Convert: true, Validation: Strict, Undeclared: Warn}
}

// object reads YAML, which keeps the tables short.
func object(t testing.TB, text string) map[string]any {
	t.Helper()
	doc, err := yamldoc.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if doc == nil {
		return nil
	}
	v, err := doc.Value()
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v.(map[string]any)
}

func schema(t testing.TB, text string) *Schema {
	t.Helper()
	if text == "" {
		return nil
	}
	s := Compile(jsonval.Encode(object(t, text)))
	if !s.Usable() {
		t.Fatalf("%s: %s", text, s.Unusable())
	}
	return s
}

func holding(values map[string]any) map[string]Held {
	held := map[string]Held{}
	for key, v := range values {
		held[key] = Held{Value: v, Known: true}
	}
	return held
}

// expect compares digit for digit.
func expect(t testing.TB, what string, got map[string]any, want string) {
	t.Helper()
	if g, w := string(jsonval.Encode(got)), string(jsonval.Encode(object(t, want))); g != w {
		t.Errorf("%s = %s, want %s", what, g, w)
	}
}

// mentions wants text to hold part, or to be empty if part is.
func mentions(t testing.TB, what, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) || part == "" && text != "" {
		t.Errorf("%s = %q, want %q", what, text, part)
	}
}
