package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"osbproxy/internal/jsonval"
)

// Answer is an HTTP answer, read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte

	t       testing.TB
	request string
}

func (a Answer) String() string { return fmt.Sprintf("%s: %d %.2000s", a.request, a.Status, a.Body) }

// Want ends the test unless the status is one of those given.
func (a Answer) Want(statuses ...int) Answer {
	a.t.Helper()
	if !slices.Contains(statuses, a.Status) {
		a.t.Fatalf("%v\nwant status %v", a, statuses)
	}
	return a
}

// WantDescription fails the test unless an OSB answer's description holds every part.
func (a Answer) WantDescription(parts ...string) Answer {
	a.t.Helper()
	if !containsAll(a.Text("description"), parts) {
		a.t.Errorf("%v\nwant a description with %q", a, parts)
	}
	return a
}

// JSON gives the value at a path of member names and array indexes, such as
// JSON("items", "0", "id"), or nil if there is none. Numbers are json.Number.
func (a Answer) JSON(path ...string) any { return lookup(a.Body, path) }

// Text is JSON for a string, number or boolean. It gives "" for nothing.
func (a Answer) Text(path ...string) string { return text(a.JSON(path...)) }

// Items gives the array at a path; by default the "items" of an admin list.
func (a Answer) Items(path ...string) []any {
	if len(path) == 0 {
		path = []string{"items"}
	}
	items, _ := a.JSON(path...).([]any)
	return items
}

// Secret is the reference broker's secret in a bind answer, or "".
func (a Answer) Secret() string { return a.Text("credentials", "password") }

// At gives what lies at a path inside a JSON value, or nil.
func At(value any, path ...string) any {
	for _, step := range path {
		switch v := value.(type) {
		case map[string]any:
			value = v[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(v) {
				return nil
			}
			value = v[i]
		default:
			return nil
		}
	}
	return value
}

// SameJSON fails the test unless got is the JSON value written in want; numbers
// compare exactly. A []byte is read as JSON text, and anything else as the
// value that it marshals to.
func SameJSON(t testing.TB, got any, want string) {
	t.Helper()
	wanted, err := jsonval.ParseLenient([]byte(want))
	if err != nil {
		t.Fatalf("the expected value %s is not JSON: %v", want, err)
	}
	data, isText := got.([]byte)
	if !isText {
		if data, err = json.Marshal(got); err != nil {
			t.Fatal(err)
		}
	}
	if value, err := jsonval.ParseLenient(data); err != nil || !jsonval.Equal(value, wanted) {
		t.Errorf("got  %s\nwant %s", data, want)
	}
}

func lookup(body []byte, path []string) any {
	value, err := jsonval.ParseLenient(body)
	if err != nil {
		return nil
	}
	return At(value, path...)
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func containsAll(s string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(s, part) })
}
