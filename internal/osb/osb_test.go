package osb

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"time"
)

// FuzzRequest checks that any body is either refused with a 400 or read, and
// that editing parameters leaves the bytes and order of every other member alone.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		``, `{}`, `[]`, `{"parameters":null}`, `{"a":1,"a":2}`, `{"plan_id":7}`, `{"a":1e401}`, `{"a":"\ud800"}`,
		` { "context" : { "b":1.50, "a":"\u00e9" } , "p\u0061rameters":{"n":9007199254740993},"Parameters":[ ] } `,
	} {
		f.Add([]byte(seed))
	}
	others := func(o Object) (texts []string) {
		for _, m := range o.Without("parameters").members {
			texts = append(texts, string(m.key)+string(m.value))
		}
		return texts
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		req := &Request{Body: bytes.Clone(body)}
		if err := req.Parse(); err != nil {
			if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status != http.StatusBadRequest {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		for _, parameters := range []map[string]any{nil, {"k": "v"}, req.Parameters()} {
			edited := &Request{Body: req.WithParameters(parameters).Body}
			if err := edited.Parse(); err != nil {
				t.Fatalf("%s: %v", edited.Body, err)
			}
			if !slices.Equal(others(edited.Object), others(req.Object)) {
				t.Errorf("other members changed: %s", edited.Body)
			}
			if got := edited.Parameters(); len(got)+len(parameters) > 0 && !reflect.DeepEqual(got, parameters) {
				t.Errorf("parameters are %v, want %v", got, parameters)
			}
		}
		if !bytes.Equal(req.Body, body) {
			t.Errorf("the original became %s", req.Body)
		}
	})
}

func TestOwnCallsCarryAnyOperation(t *testing.T) {
	const token = "a b+c&d=e;f%"
	req := Origin{}.Request(http.MethodGet, "/", "operation", token, "plan_id", "")
	if want := "operation=a%20b%2Bc%26d%3De%3Bf%25"; req.RawQuery != want || req.Query("operation") != token {
		t.Errorf("the query is %s, want %s", req.RawQuery, want)
	}
	if got := (&Request{RawQuery: "operation=a;b"}).Query("operation"); got != "a;b" {
		t.Errorf("an unescaped semicolon gives %q", got)
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for text, want := range map[string]time.Duration{
		"": 0, "3600": time.Hour, inAnHour: time.Hour, "-1": 0, "soon": 0, "99999999999999999999": 0, "Mon, 02 Jan 2006 15:04:05 GMT": 0,
	} {
		if got := (&Answer{Header: http.Header{"Retry-After": {text}}}).RetryAfter(); got.Round(10*time.Minute) != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestDescribeKeepsTheBrokersWordsAndLeavesErrorsAlone(t *testing.T) {
	const body = `{"description":"done","n":1.0}`
	for status, want := range map[int]string{200: `{"description":"done (osbproxy: Note.)","n":1.0}`, 400: body} {
		if got := Replay(status, []byte(body)).Describe([]string{"Note."}).Body; string(got) != want {
			t.Errorf("%d gives %s, want %s", status, got, want)
		}
	}
}
