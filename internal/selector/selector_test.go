package selector

import (
	"slices"
	"strings"
	"testing"

	"osbproxy/internal/jsonval"
)

func newTerm(written string) (Term, error) {
	words := strings.Fields(written)
	return NewTerm(words[0], words[1], words[2:])
}

func terms(t *testing.T, written ...string) []Term {
	t.Helper()
	var all []Term
	for _, w := range written {
		term, err := newTerm(w)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, term)
	}
	return all
}

func request(t *testing.T) map[string]any {
	t.Helper()
	v, err := jsonval.Parse([]byte(`{"plan_name": "big", "context": {"platform": "kubernetes"}, "parameters":
		{"region": "eu", "note": "s3cret", "n": 9007199254740993, "ha": true, "nil": null, "my-key": "x", "zones": ["a", "b"]}}`))
	if err != nil {
		t.Fatal(err)
	}
	return v.(map[string]any)
}

func TestTermsThatCanNeverWorkAreRefusedWithTheFix(t *testing.T) {
	for written, want := range map[string]string{
		"context.[] Exists":          "not valid JSONPath",
		"context[{{}}]=-! Exists":    "not valid JSONPath",
		"status.ready Exists":        "start it with context, parameters",
		"$ Exists":                   "start it with",
		"$..context Exists":          "start it with",
		"* Exists":                   "start it with",
		"plan_id.name Exists":        "end the path there",
		"parameters.my-key.a Exists": "write it as parameters['my-key'].a",
		"plan_id In":                 "needs values",
		"plan_id Exists a":           "takes no values",
		"nothing in a":               "use In, NotIn",
	} {
		if _, err := newTerm(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", written, err, want)
		}
	}
}

func TestTermsCompareAsText(t *testing.T) {
	for written, want := range map[string]bool{
		"parameters.region In us eu":          true,
		"$.parameters.region In EU":           false,
		"parameters.region NotIn eu":          false,
		"parameters.n In 9007199254740993":    true,
		"parameters.n In 9007199254740992":    false,
		"parameters.ha In true":               true,
		"parameters.nil Exists":               true,
		"parameters['my-key'] In x":           true,
		"parameters.zones[*] In b":            true,
		"parameters.zones[*] NotIn b":         false,
		"parameters.zones[?@=='c'] Exists":    false,
		"parameters.no_such_key In x":         false,
		"parameters.no_such_key Exists":       false,
		"parameters.no_such_key NotIn x":      true,
		"parameters.no_such_key DoesNotExist": true,
		"plan_name DoesNotExist":              false,
	} {
		if got := terms(t, written)[0].Holds(request(t)); got != want {
			t.Errorf("%s is %t", written, got)
		}
	}
}

func TestContradictionsAreFound(t *testing.T) {
	for written, want := range map[string]int{
		"plan_id Exists, $['plan_id'] DoesNotExist":        1,
		"plan_id DoesNotExist, plan_id In a":               1,
		"plan_id In a, plan_id In b":                       1,
		"plan_id In a b, plan_id NotIn a, plan_id NotIn b": 2,
		"plan_id In a b, plan_id In b c":                   -1,
		"plan_id In a, plan_name In b":                     -1,
		"plan_id NotIn a, plan_id DoesNotExist":            -1,
		"context.x[*] In a, context.x[*] In b":             -1,
		"context.x[*] In a, context.x[*] NotIn a":          1,
	} {
		if got := Contradiction(terms(t, strings.Split(written, ",")...)); got != want {
			t.Errorf("%s gave %d, want %d", written, got, want)
		}
	}
}

func TestTheMostSpecificCandidateWinsWhateverTheOrder(t *testing.T) {
	one, two := terms(t, "parameters.region In eu"), terms(t, "parameters.region In eu", "plan_name In big")
	miss := terms(t, "parameters.note In other")
	for name, c := range map[string]struct {
		candidates []Candidate
		want       string
	}{
		"more terms":               {[]Candidate{{"a", nil, Offered}, {"b", two, Offered}, {"c", one, Offered}}, "winner b"},
		"catch-all":                {[]Candidate{{"a", miss, Offered}, {"b", nil, Offered}}, "winner b"},
		"plan not offered":         {[]Candidate{{"a", two, NotOffered}, {"b", one, Offered}}, "winner b"},
		"no match":                 {[]Candidate{{"a", miss, Offered}, {"b", nil, NotOffered}}, ""},
		"tie":                      {[]Candidate{{"a", one, Offered}, {"b", one, Offered}, {"c", nil, Offered}}, "tied a, tied b"},
		"unseen could win":         {[]Candidate{{"a", one, Unseen}, {"b", nil, Offered}}, "wait a"},
		"unseen could tie":         {[]Candidate{{"a", one, Offered}, {"b", one, Unseen}}, "wait b"},
		"unseen could break a tie": {[]Candidate{{"a", one, Offered}, {"b", one, Offered}, {"c", two, Unseen}}, "wait c"},
		"unseen could not win":     {[]Candidate{{"a", one, Offered}, {"b", nil, Unseen}, {"c", miss, Unseen}}, "winner a"},
	} {
		for range 2 {
			slices.Reverse(c.candidates)
			choice := Choose(c.candidates, request(t))
			var got []string
			for i, candidate := range c.candidates {
				for role, has := range map[string]bool{"winner ": i == choice.Winner, "wait ": i == choice.WaitFor, "tied ": slices.Contains(choice.Tied, i)} {
					if has {
						got = append(got, role+candidate.Name)
					}
				}
				if reason := choice.Reasons[i]; reason == "" || strings.Contains(reason, "s3cret") {
					t.Errorf("%s: the reason of %s is %q", name, candidate.Name, reason)
				}
			}
			if slices.Sort(got); strings.Join(got, ", ") != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
}
