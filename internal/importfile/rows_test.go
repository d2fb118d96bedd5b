package importfile

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryRowIsReadOrNamedByItsLine(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"lines":                {"{\"id\":\"a\"}\n\n{\"id\":\"b\"}", "1:a 3:b"},
		"list":                 {"[\n {\n  \"id\": \"a\"\n },\n {\"id\":\"b\"},\n]\n", "2:a 5:b"},
		"empty list":           {"[]", ""},
		"remarks":              {"```json\n# fleet\n{\"id\":\"a\"} // eu\n```\n", "3:a"},
		"row cut short":        {"{\"id\":\"a\",\"parameters\":\n{\"id\":\"b\"}\n", "1:bad 2:b"},
		"text between rows":    {"id,plan\n12 rows\n{\"id\":\"b\"}", "1:bad 2:bad 3:b"},
		"broken item of list":  {"[\n {\n  \"id\": 'a'\n },\n {\n  \"id\": \"b\"\n }\n]", "2:bad 5:b"},
		"list cut short":       {"[\n{\"id\":\"a\"},\n", "2:a 1:bad"},
		"item is not a row":    {`[1, {"id":"a"}]`, "1:bad 1:a"},
		"id is not text":       {`{"id":7}`, "1:bad"},
		"id has a stray space": {`{"id":"a "}`, "1:bad"},
		"key twice":            {`{"id":"a","id":"b"}`, "1:bad"},
	} {
		var got []string
		for _, row := range Read([]byte(c.text)) {
			if row.Fault != "" {
				row.ID = "bad"
			}
			got = append(got, fmt.Sprintf("%d:%s", row.Line, row.ID))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestALineCutAnywhereSpoilsNoOther(t *testing.T) {
	const line = `{"id":"cut","parameters":{"tags":["x",{"id":"inner"}],"password":"hunter2"}}`
	rapid.Check(t, func(t *rapid.T) {
		cut := line[:rapid.IntRange(1, len(line)-1).Draw(t, "length")]
		rows := Read([]byte("{\"id\":\"a\"}\n" + cut + "\n{\"id\":\"b\",\"n\":9007199254740993}\n"))
		if len(rows) != 3 || rows[0].ID != "a" || rows[1].Line != 2 || rows[1].Fault == "" || strings.Contains(rows[1].Fault, "hunter") ||
			string(rows[2].Body) != `{"n":9007199254740993}` {
			t.Fatalf("got %+v", rows)
		}
	})
}
