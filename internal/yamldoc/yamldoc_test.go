package yamldoc

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"osbproxy/internal/jsonval"
)

func asJSON(text string) (string, error) {
	n, err := Parse([]byte(text))
	if err != nil {
		return "", err
	}
	v, err := n.Value()
	return string(jsonval.Encode(v)), err
}

func TestDocumentsReadByTheCoreSchema(t *testing.T) {
	for text, want := range map[string]string{
		"":                                             `null`,
		"# nothing\n---\n...\n":                        `null`,
		"[no, on, True, ~, 2024-01-02, 1_000]":         `["no","on",true,null,"2024-01-02","1_000"]`,
		"[1.10, 007, +1, .5, -5., 0x1F, 0o17]":         `[1.10,7,1,0.5,-5,31,15]`,
		"n: 123456789012345678901234567890.10":         `{"n":123456789012345678901234567890.10}`,
		"- '1'\n- !!str 2\n- !!int '3'\n-\n- x":        `["1","2",3,null,"x"]`,
		"a:\nb: |\n  one line\n  two\nc: >-\n  x\n  y": `{"a":null,"b":"one line\ntwo\n","c":"x y"}`,
		"a: x\ty\t# note\nb:\tz":                       `{"a":"x\ty","b":"z"}`,
		"%YAML 1.2\n---\na: 1\n---\n":                  `{"a":1}`,
		"? long key here\n: 1\n007: 2":                 `{"007":2,"long key here":1}`,
		"{\n\t\"a\": [\"\\ud83d\\ude00\\/\"]\n}":       `{"a":["😀/"]}`,
		"{\n\t\"a\": [1,],\n}":                         `{"a":[1]}`,
		"a:\n-\nb:\n-\n  c: 1\n-\n  |\n  x":            `{"a":[null],"b":[{"c":1},"x\n"]}`,
		"a:\t\"x\"\nb: [1,\t\"y\"]":                    `{"a":"x","b":[1,"y"]}`,
		"[a: 1, {b}]":                                  `[{"a":1},{"b":null}]`,
		"- &longanchor1 {x: 1, y: 1}\n- &longanchor2 {y: 2, z: 2}\n- x: 3\n  <<: [*longanchor1, *longanchor2]": `[{"x":1,"y":1},{"y":2,"z":2},{"x":3,"y":1,"z":2}]`,
	} {
		if got, err := asJSON(text); err != nil || got != want {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const clean = "a: é\n\nb: |\n  x\n  y\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	saved := []string{crlf, byteOrderMark + crlf, strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean)}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			text, err := unicode.UTF16(order, bom).NewEncoder().String(crlf)
			if err != nil {
				t.Fatal(err)
			}
			saved = append(saved, text)
		}
	}
	for _, text := range saved {
		if got, err := asJSON(text); err != nil || got != `{"a":"é","b":"x\ny\n"}` {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
}

func TestNodesKeepLinesAndTypedText(t *testing.T) {
	for _, text := range []string{"# note\na: 1.10\nb:\n  - '007'\n", "{\n\"a\": 1.10,\n\"b\": [\n\"007\"]}"} {
		n, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		a, b := n.Fields[0], n.Fields[1].Value.Items[0]
		if a.Line != 2 || a.Value.Text != "1.10" || !a.Value.Plain || b.Line != 4 || b.Text != "007" || b.Plain {
			t.Errorf("%q gave %+v, %+v and %+v", text, a, a.Value, b)
		}
	}
}

func TestFaultsNameLineAndCauseButNoContent(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: s3cret":                 "line 2: a tab",
		"a:\n  b: 1\n\tc: s3cret":         "line 3: a tab",
		"a:\n  - b: 1\n  \tc: s3cret":     "line 3: a tab",
		"s3cret: 1\ns3cret: 2":            "line 2: duplicate key",
		"{\"s3cret\": 1,\n\"s3cret\": 2}": "line 2: duplicate key",
		"a: 1\n---\nb: s3cret":            "line 3: a second document",
		"a: \"s3cret":                     "line 1: a quote",
		"a: \"\\s3cret\"":                 "line 1: a backslash",
		"a: [s3cret":                      "line 1: a bracket",
		"a: {b: ${s3cret}}":               "line 1: a bracket",
		"a: *s3cret":                      "line 1: an alias",
		"a: &s3cret [*s3cret]":            "line 1: an alias",
		"a: !s3cret":                      "line 1: a value has an unknown tag",
		"a: @s3cret":                      "line 1: it is not valid YAML",
		"a: |s3cret\n":                    "it is not valid YAML",
		"<<: s3cret":                      "line 1: << merges maps",
		"a: 1\nb: s3cret\xe9":             "line 2: it is not UTF-8",
		"\xff\xfea\x00b":                  "cut short",
		"a:\n\u00a0\u00a0b: s3cret":       "line 2: a no-break space",
		"a: s3cret\x1b":                   "line 1: it holds a control character",
		"a: 1\nb:\u00a0s3cret\nc: 1":      "line 2: a no-break space",
		"a:\n  -\u00a0s3cret":             "line 2: a no-break space",
		"```yaml\na: s3cret\n```":         "line 1: a Markdown code fence",
		"[\"a\tb\ts3cret\",1,2]":          "line 1: a tab stands inside double quotes",
		"a: 1e999999":                     "line 1: a number has an exponent",
		"a: .inf":                         "line 1: JSON has no infinity",
		"0x" + strings.Repeat("e", 2000):  "line 1: a number is longer",
	} {
		_, err := asJSON(text)
		var fault *Error
		if !errors.As(err, &fault) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestNestingStopsAt64(t *testing.T) {
	for _, shape := range [][3]string{{"[", "1", "]"}, {"[", "x", "]"}, {"{a: ", "x", "}"}, {"- ", "x", ""}} {
		for depth, ok := range map[int]bool{64: true, 65: false} {
			_, err := asJSON(strings.Repeat(shape[0], depth) + shape[1] + strings.Repeat(shape[2], depth))
			if (err == nil) != ok {
				t.Errorf("%q at depth %d gave %v", shape, depth, err)
			}
		}
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func hostile() map[string]string {
	return map[string]string{
		"alias bomb":      "a0: &a0 x\n" + numbered("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n", 40),
		"text bomb":       "- &a " + strings.Repeat("x", 100_000) + "\n" + strings.Repeat("- *a\n", 1000),
		"deep by aliases": "a0: &a0 x\n" + numbered("a%[1]d: &a%[1]d [*a%[2]d]\n", 100),
		"1 MiB of [":      strings.Repeat("[", 1<<20),
		"brackets":        strings.Repeat("[", 99_000),
		"dashes":          strings.Repeat("- ", 29_000),
		"blank values":    strings.Repeat("-\n", 49_000),
		"blank lines":     "a: |\n x" + strings.Repeat("\n", 49_000),
		"angles":          strings.Repeat("<", 49_000),
		"quoted tabs":     `"` + strings.Repeat("a\t", 49_000),
		"many keys":       numbered("k%d_%d:\n", 14_000),
		"many numbers":    "[" + strings.Repeat("0,", 500_000) + "0]",
		"a long key":      strings.Repeat("k", 400_000) + ": [" + strings.Repeat("x,", 14_000) + "*a]",
	}
}

func TestHostileDocumentsAreRefusedInLittleMemory(t *testing.T) {
	for name, text := range hostile() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse([]byte(text))
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || used > 128 {
			t.Errorf("%s: allocated %d MiB and gave %v", name, used, err)
		}
	}
}

func BenchmarkHostile(b *testing.B) {
	for name, text := range hostile() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse([]byte(text)); err == nil {
					b.Fatal("it was accepted")
				}
			}
		})
	}
}

func FuzzParseGivesJSONOrAnError(f *testing.F) {
	for _, seed := range []string{"a: &x [1, {b: c}]\nd: {<<: {e: *x}}", "- |\n x\n- !!str", `{"a": 1e3}`, "? a\n: .5", "\xff\xfea\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := asJSON(text)
		if err != nil {
			return
		}
		if _, err := jsonval.Parse([]byte(got)); err != nil {
			t.Errorf("%q gave %s: %v", text, got, err)
		}
	})
}
