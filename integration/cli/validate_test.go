package cli

import (
	"fmt"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

const typed = `{"services":[{"id":"s1","name":"db","plans":[{"id":"p1","name":"small","schemas":{
	"service_instance":{
		"create":{"parameters":{"type":"object","properties":{
			"text":{"type":"string"},"version":{"type":"string"},"size":{"type":"integer","minimum":10},"backups":{"type":"boolean"},
			"tags":{"type":"array","items":{"type":"string"}},"limits":{"type":"object","additionalProperties":{"type":"number"}},"a.b":{"type":"integer"}}}},
		"update":{"parameters":{"additionalProperties":false,"properties":{"size":{"type":"integer"}}}}},
	"service_binding":{"create":{"parameters":{"additionalProperties":false,"properties":{"ttl":{"type":"integer"}}}}}}}]},
	{"id":"s2","name":"cache","plans":[{"id":"p2","name":"small"},{"id":"p3","name":"large"}]}]}`

func TestValidatePrintsOnlyTheConvertedParameters(t *testing.T) {
	t.Parallel()
	catalog := file(t, typed)
	validate := func(code int, plan string, args ...string) result {
		t.Helper()
		return run(t, nil, code, append([]string{"validate", "--catalog", catalog, "--plan", plan}, args...)...)
	}
	values := file(t, asWindows("# ours\nversion: 1.10\nsize: 10\nlimits: {cpu: 1, memory: 4}\n"))
	harness.SameJSON(t, validate(0, "db/small", "-f", values, "-f", file(t, `{"backups": "True"}`),
		"-p", "size=9007199254740993", "-p", "text=a=b,c", "-p", "tags=[no, 007]", "-p", "limits.cpu=2.5", "-p", `a\.b=1`).json(),
		`{"version":"1.10","size":9007199254740993,"text":"a=b,c","tags":["no","007"],"limits":{"cpu":2.5,"memory":4},"backups":true,"a.b":1}`)
	harness.SameJSON(t, validate(0, "p1", "--bind", "-p", "alias=reports", "-p", "ttl=5").json(), `{"alias":"reports","ttl":5}`)
	harness.SameJSON(t, validate(0, "p1", "--update", "-f", file(t, "version: 1.10\nsize: '20'")).says("version cannot be changed").json(), `{"version":"1.10","size":20}`)
	harness.SameJSON(t, validate(0, "large").says("nothing was validated").json(), `{}`)

	if r := validate(1, "p1", "-p", "size=3", "-p", "backups=hunter2").says("size: must be at least 10", "backups: must be"); r.Stdout != "" {
		t.Errorf("with faults it printed %s", r.Stdout)
	}
	validate(1, "p1", "--update", "-p", "text=x").says("text: cannot be changed")
	validate(1, "p1", "--strict", "-p", "sise=20").says("sise", "did you mean")
	validate(2, "p1", "-p", "hunter2").says("KEY=VALUE").hides("hunter2")
	validate(3, "small").says("ambiguous", "db/small", "cache/small")
	validate(3, "lrage").says(`did you mean "cache/large"`)
}

func TestValidateAnswersHostileInputAndFetchesNothing(t *testing.T) {
	t.Parallel()
	remote := harness.NewBroker(t, harness.BrokerOptions{})
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ schema, values, want string }{
		{`{"properties":{"a":{"$ref":"` + remote.URL + `/s.json"}}}`, "a: 1", "unusable"},
		{`{"allOf":[{"$ref":"#"}]}`, "a: 1", "cycle"},
		{`{"properties":{"a":{"pattern":"^(?=a)(a+)+$"}}}`, "a: " + strings.Repeat("a", 60) + "!", "could not be checked in time"},
		{`{}`, bomb, "alias"},
		{`{}`, "a: 1e999999", "exponent"},
	} {
		catalog := file(t, harness.CatalogOf(false, harness.PlanJSON("p", "p", schemas(c.schema, "null"))))
		run(t, nil, 1, "validate", "--strict", "--catalog", catalog, "--plan", "p", "-f", file(t, c.values)).says(c.want)
	}
	if calls := remote.Calls(); len(calls) > 0 {
		t.Errorf("a reference was fetched: %v", calls)
	}
}
