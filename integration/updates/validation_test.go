package updates_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

const typed = `{"type":"object","additionalProperties":false,"properties":{
	"size":{"type":"integer","format":"uint8","maximum":100.0},"backups":{"type":"boolean"},"label":{"type":"string"},
	"tags":{"type":"array","items":{"type":"string"}},"limits":{"type":"object","properties":{"cpu":{"type":"integer"}}}}}`

func TestTypesAndValidation(t *testing.T) {
	t.Parallel()
	broker := schemas(typed, typed)
	play(t,
		scenario{name: "text is converted before it is forwarded and compared", broker: broker, run: func(s *site) {
			s.create(`{"size": "20", "backups": "true", "tags": "[no, 007]", "limits": "cpu: 2"}`)
			s.brokerHolds(`{"size":20,"backups":true,"tags":["no","007"],"limits":{"cpu":2}}`)
			s.forwards(`{"size":20}`, nothing)
			s.wantRecorded("decisions", `{"size":"unchanged"}`)
			s.forwards(`{"size":"1","tags":"[no, 007]"}`, `{"size":1}`)
			s.wantRecorded("validation", `"passed"`)
		}},
		scenario{name: "convert false leaves text alone", broker: broker, policy: "convert: false, validation: ignore", run: func(s *site) {
			s.create(`{"size":"20"}`)
			s.brokerHolds(`{"size":"20"}`)
			s.wantRecorded("validation", `"ignored"`)
		}},
		scenario{name: "strict keeps an invalid request from the broker, and echoes no value", broker: broker, run: func(s *site) {
			a := s.Provision(id, `{"size":4711,"bakups":true,"tags":"hunter2"}`).Want(400).WantDescription("size: must be at most 100", "did you mean backups", "tags:")
			harness.Lacks(s.t, "the text", string(a.Body), "4711", "hunter2")
			harness.Equal(s.t, "provisions", s.b.Count(harness.Provision), 0)
			s.wantRecorded("state", `"refused"`)
			s.wantRecorded("validation", `"failed"`)
			s.create(`{"size":1}`)
			s.answersItself(400, `{"size":"1.5"}`).WantDescription("size:")
		}},
		scenario{name: "warn forwards it with a warning", broker: broker, policy: "validation: warn", run: func(s *site) {
			harness.Holds(s.t, "the text", warnings(s.Provision(id, `{"size":4711}`).Want(201)), "size: must be at most 100")
			s.brokerHolds(`{"size":4711}`)
			s.wantRecorded("state", `"succeeded"`)
			s.wantRecorded("validation", `"failed"`)
			harness.Holds(s.t, "the text", s.history().Text("items", "0", "warnings", "0"), "size")
			s.forwards(`{"size":4711,"label":"x"}`, `{"label":"x"}`)
			s.wantRecorded("validation", `"passed"`)
		}},
		scenario{name: "an undeclared key is forwarded with a warning", run: func(s *site) {
			harness.Holds(s.t, "the text", warnings(s.Provision(id, `{"sise":1}`).Want(201)), "sise", "did you mean size")
			s.brokerHolds(`{"sise":1}`)
		}},
		scenario{name: "a null schema is none", broker: schemas("null", "null"), run: func(s *site) {
			s.create(`{"size":"20"}`)
			s.wantRecorded("validation", `"no_schema"`)
		}},
		scenario{
			name: "values files lie under the user's parameters, however they were saved", broker: broker,
			plans: "{service: db, values_files: [base.yaml, more.json], values: {backups: true}}",
			files: map[string]string{
				"base.yaml": "\ufeff# defaults\r\n\r\nsize: 1\r\nlabel: 1.10\r\ntags: [no, 007, 2024-01-01]\r\nlimits: {cpu: 1, disk: 5}\r\n",
				"more.json": `{"size": 2, "backups": false}`,
			},
			run: func(s *site) {
				s.create(`{"limits":{"cpu":4}}`)
				s.brokerHolds(`{"size":2,"backups":true,"label":"1.10","tags":["no","007","2024-01-01"],"limits":{"cpu":4,"disk":5}}`)
				s.forwards(`{"limits":{"cpu":4}}`, nothing)
				s.forwards(`{"limits":{"cpu":8}}`, `{"limits":{"cpu":8,"disk":5}}`)
			},
		},
		scenario{
			name:  "the operator's schemas stand in for the catalog's",
			plans: "{service: db, plan: small, schemas: {create: own.json, update: update.yaml, bind: update.yaml}}",
			files: map[string]string{"own.json": typed, "update.yaml": "properties:\n  label: {type: string, maxLength: 3}\n  ttl: {type: integer}\n"},
			run: func(s *site) {
				s.Provision(id, `{"region":"eu"}`).Want(400).WantDescription("region")
				s.create(`{"size":1}`)
				s.answersItself(400, `{"size":2}`).WantDescription("can update: label, ttl")
				s.answersItself(400, `{"label":"long"}`).WantDescription("label:")
				s.Bind(id, "app", `{"label":"long"}`).Want(400)
				s.Bind(id, "app", `{"ttl":"60"}`).Want(201)
				harness.SameJSON(s.t, s.b.Last(harness.Bind).Parameters(), `{"ttl":60}`)
			},
		},
	)
}

func TestUnusableSchemasAreReportedAndNeverFollowed(t *testing.T) {
	t.Parallel()
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema's reference was fetched") }))
	t.Cleanup(remote.Close)
	// Were it read, this schema would refuse every request.
	file := filepath.Join(t.TempDir(), "never.json")
	if err := os.WriteFile(file, []byte(`{"not":{}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var all []scenario
	for name, schema := range map[string]string{
		"an invalid type":       `{"properties":{"size":{"type":"date"}}}`,
		"a dangling reference":  `{"properties":{"size":{"$ref":"#/definitions/gone"}}}`,
		"a remote reference":    `{"$ref":"` + remote.URL + `/a.json"}`,
		"the same in 2020-12":   `{"$schema":"https://json-schema.org/draft/2020-12/schema","$ref":"` + remote.URL + `/a.json"}`,
		"a reference to a file": `{"$ref":"file://` + file + `"}`,
		"a cycle":               `{"allOf":[{"$ref":"#"}]}`,
		"a huge bound":          `{"properties":{"size":{"maximum":1e999999}}}`,
	} {
		all = append(all, scenario{name: name, broker: schemas(schema, schema), run: func(s *site) {
			harness.Holds(s.t, "the text", warnings(s.Provision(id, `{"region":"eu","size":"1"}`).Want(201)), "unusable")
			s.forwards(`{"region":"us","size":"1"}`, `{"region":"us"}`).WantDescription("unusable")
			s.wantRecorded("validation", `"unusable_schema"`)
			harness.Holds(s.t, "the text", s.condition("UnusableSchema"), "create schema", "update schema", "db/small")
			harness.Equal(s.t, "osbproxy_unusable_schemas", s.proxy.Metrics().Sum("osbproxy_unusable_schemas", "broker="+s.name), 2)
			s.Catalog().Want(200)
			harness.Equal(s.t, "another plan's warnings", warnings(s.Provision("other", standard, harness.Plan(harness.PlanFree)).Want(201)), "")
		}})
	}
	play(t, all...)
}

func TestHostileValuesGetAClearRefusal(t *testing.T) {
	t.Parallel()
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf(`\na%d: &a%[1]d [%s*a%d]`, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8), i-1)
	}
	broker := schemas(`{"properties":{"size":{"type":"integer","multipleOf":3},"limits":{"type":"object"},"label":{"pattern":"^(?=a)(a+)+$"}}}`, "")
	var all []scenario
	for name, c := range map[string]struct{ parameters, fault string }{
		"an alias bomb":           {`{"limits":"` + bomb + `"}`, "limits:"},
		"a huge exponent":         {`{"size":1e999999}`, "exponent"},
		"the same as text":        {`{"size":"1e999999"}`, "size:"},
		"endless backtracking":    {`{"label":"` + strings.Repeat("a", 64) + `!"}`, "pattern"},
		"deep nesting in a value": {`{"limits":"` + strings.Repeat("{a: ", 5000) + `"}`, "limits:"},
	} {
		all = append(all, scenario{name: name, broker: broker, run: func(s *site) {
			s.Provision(id, c.parameters).Want(400).WantDescription(c.fault)
			harness.Equal(s.t, "provisions", s.b.Count(harness.Provision), 0)
			s.create(`{"size":"3"}`)
		}})
	}
	play(t, all...)
}

func TestOperatorsUnusableSchemaIsRefusedAtAdmission(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{files: map[string]string{"bad.json": `{"type":"date"}`}}, harness.ProxyOptions{})
	a := s.proxy.Reload("brokers:\n" + scenario{plans: "{service: db, schemas: {update: bad.json}}"}.config(s.name, s.b)).Want(422)
	harness.Holds(t, "the text", string(a.Body), "bad.json")
	s.create(standard)
}
