package updates_test

import (
	"testing"

	"osbproxy/integration/harness"
)

func TestDecisions(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "only the changed key is forwarded, and every key has a decision", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"region":"eu","size":20,"backups":true}`, `{"size":20}`)
			s.wantRecorded("decisions", `{"region":"unchanged","size":"changed","backups":"unchanged"}`)
		}},
		scenario{name: "a change of a fixed key alone is refused and changes no state", run: func(s *site) {
			s.create(standard)
			before := s.instance()
			for range 2 {
				s.answersItself(400, `{"region":"us"}`).WantDescription("region cannot be changed", "backups, data, size")
			}
			s.wantRecorded("state", `"refused"`)
			harness.SameJSON(s.t, s.instance().Body, string(before.Body))
		}},
		scenario{name: "a withheld key warns, and drifts until the applied value returns", run: func(s *site) {
			s.create(standard)
			a := s.forwards(`{"region":"us","size":20}`, `{"size":20}`).WantDescription("region cannot be changed")
			harness.Holds(s.t, "the text", warnings(a), "299 osbproxy", "region")
			harness.SameJSON(s.t, s.instance().JSON("withheld"), `{"region":{"value":"us"}}`)
			s.forwards(`{"region":"us","size":20}`, nothing).WantDescription("region", "unchanged: size")
			s.answersItself(400, `{"region":"ap","size":20}`)
			s.forwards(`{"region":"eu"}`, nothing)
			harness.Equal(s.t, "drift", s.instance().Text("drift"), "false")
		}},
		scenario{name: "a plan change or an upgrade carries a withheld key past refusal", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"region":"us"}`, nothing, harness.Field("maintenance_info", `{"version":"2.0.0"}`))
			s.answersItself(400, `{"region":"ap"}`, harness.Field("maintenance_info", `{"version":"2.0.0"}`))
			s.forwards(`{"region":"ap"}`, nothing, harness.Plan(harness.PlanLarge))
		}},
		scenario{name: "keys left out of a request stay as they are", run: func(s *site) {
			s.create(`{"a":1,"b":1}`, harness.Plan(harness.PlanFree))
			for _, parameters := range []string{`{"a":2}`, `{"b":2}`, `{"a":1}`} {
				s.forwards(parameters, parameters)
			}
			s.wantKey("a", "applied", `1`)
			s.wantKey("b", "applied", `2`)
		}},
		scenario{name: "values are compared as JSON and keep their digits", run: func(s *site) {
			s.create(`{"n":1,"o":{"a":1,"b":2},"l":[1,2],"big":9007199254740992,"z":0}`, harness.Plan(harness.PlanFree))
			s.forwards(`{"n":1.0,"o":{"b":2,"a":1},"l":[2,1],"big":9007199254740993,"z":null,"id":1234567890}`,
				`{"l":[2,1],"big":9007199254740993,"z":null,"id":1234567890}`)
			harness.Holds(s.t, "the text", string(s.b.Last(harness.Update).Body), "9007199254740993", "1234567890")
			harness.Holds(s.t, "the text", string(s.instance().Body), "9007199254740993", "1234567890")
			s.forwards(`{"big":9007199254740993,"z":null}`, nothing)
		}},
		scenario{name: "an update without parameters arrives as it was sent", policy: "empty_update: skip", run: func(s *site) {
			s.create(standard)
			for _, body := range []string{`{"service_id": "service-db"}`, `{"service_id": "service-db", "parameters": {}}`, `{"parameters": null, "service_id": "service-db"}`} {
				s.Update(id, "", harness.Body(body)).Want(200)
				harness.Equal(s.t, "the body", string(s.b.Last(harness.Update).Body), body)
			}
		}},
		scenario{name: "the stored plan decides, and unknown fields pass", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"region":"us","size":20}`, `{"size":20}`, harness.Field("vendor", `{"x":1}`), harness.Field("previous_values", `{"plan_id":"plan-free"}`))
			harness.SameJSON(s.t, s.b.Last(harness.Update).JSON("vendor"), `{"x":1}`)
		}},
		scenario{name: "a changed object goes whole, less its fixed members", run: func(s *site) {
			s.create(`{"data":{"edition":"cloud","tier":"a"}}`)
			s.forwards(`{"data":{"edition":"orange","tier":"b"}}`, `{"data":{"tier":"b"}}`).WantDescription("data.edition")
			s.wantKey("data", "applied", `{"edition":"cloud","tier":"b"}`)
			harness.SameJSON(s.t, s.instance().JSON("withheld"), `{"data.edition":{"value":"orange"}}`)
		}},
		scenario{
			name:   "required keys come from the request, else from what was applied",
			broker: schemas("", `{"required":["tier"],"properties":{"tier":{},"size":{},"note":{}}}`),
			run: func(s *site) {
				s.create(`{"tier":"gold","size":1,"note":"x"}`)
				s.forwards(`{"tier":"gold","size":2,"note":"x"}`, `{"tier":"gold","size":2}`)
				s.forwards(`{"size":3}`, `{"tier":"gold","size":3}`)
				s.wantRecorded("decisions", `{"tier":"required","size":"changed"}`)
				s.forwards(`{"size":3}`, `{"tier":"gold"}`).WantDescription("unchanged: size")
			},
		},
		scenario{name: "a plan change makes every key uncertain where the new plan has a schema", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"region":"eu","size":10}`, `{"size":10}`, harness.Plan(harness.PlanLarge))
			s.forwards(standard, `{"backups":true}`)
		}},
		scenario{name: "a change to a plan without a schema leaves the keys certain", run: func(s *site) {
			s.create(standard)
			s.forwards(standard, nothing, harness.Plan(harness.PlanFree))
		}},
		scenario{name: "a key that the broker has just made updatable is not refused", broker: schemas("", `{"properties":{"size":{}}}`), run: func(s *site) {
			s.create(standard)
			s.b.SetCatalog(schemas("", `{"properties":{"size":{},"region":{}}}`).Catalog)
			s.forwards(`{"region":"us"}`, `{"region":"us"}`)
		}},
	)
}

func TestPolicies(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "send all forwards the request's updatable keys", policy: "send: all", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"region":"eu","size":10}`, `{"size":10}`)
			s.wantRecorded("decisions", `{"region":"unchanged","size":"always"}`)
			s.answersItself(400, `{"region":"us","size":10}`)
		}},
		scenario{name: "send merged fills in confirmed values and never an action", policy: "send: merged, always_send: [reboot]", run: func(s *site) {
			s.create(standard, harness.Plan(harness.PlanFree))
			s.forwards(`{"reboot":true}`, `{"region":"eu","size":10,"backups":true,"reboot":true}`)
			s.meets(harness.Reply(500, `{}`), 500, `{"size":20}`)
			s.forwards("", standard)
		}},
		scenario{name: "always_send repeats an action", policy: "always_send: [upgrade]", run: func(s *site) {
			s.create(standard, harness.Plan(harness.PlanFree))
			s.forwards(`{"upgrade":true}`, `{"upgrade":true}`)
			s.forwards(`{"upgrade":true,"size":10}`, `{"upgrade":true}`)
		}},
		scenario{name: "skip answers an empty update with the last dashboard and metadata", policy: "empty_update: skip", run: func(s *site) {
			s.b.Next(harness.Provision, harness.Extra(`{"dashboard_url":"https://d.example.com","metadata":{"labels":{"a":"b"}}}`))
			s.create(standard)
			a := s.answersItself(200, standard, harness.Plan(harness.PlanSmall)).WantDescription("unchanged: backups, region, size")
			harness.Equal(s.t, "dashboard_url", a.Text("dashboard_url"), "https://d.example.com")
			harness.Equal(s.t, "metadata", a.Text("metadata", "labels", "a"), "b")
			s.wantRecorded("state", `"skipped"`)
		}},
		scenario{name: "skip forwards whatever else differs or is in doubt", policy: "empty_update: skip", run: func(s *site) {
			s.create(standard)
			named := func(name string) harness.Option { return harness.Field("context", `{"instance_name":"`+name+`"}`) }
			s.forwards(standard, nothing, named("a"))
			s.forwards(standard, nothing, harness.Field("maintenance_info", `{"version":"2.0.0"}`))
			s.forwards(standard, nothing, harness.Field("vendor", `1`))
			s.meets(harness.ApplyThenReply(500, `{}`), 500, standard, named("b"))
			s.forwards(standard, nothing, named("a"))
			s.answersItself(200, standard, named("a"))
			s.meets(harness.ApplyThenReply(500, `{}`), 500, `{"size":20}`)
			s.forwards(`{"backups":true}`, nothing)
		}},
		scenario{name: "undeclared_keys strict refuses whenever a value is withheld", policy: "undeclared_keys: strict", run: func(s *site) {
			s.create(standard)
			s.answersItself(400, `{"region":"us","size":20}`).WantDescription("region")
			s.forwards(`{"region":"eu","size":20}`, `{"size":20}`)
			s.Provision("other", `{"sise":1}`).Want(400).WantDescription("sise", "did you mean size")
		}},
		scenario{name: "undeclared_keys ignore only records", policy: "undeclared_keys: ignore", run: func(s *site) {
			s.create(standard)
			harness.Equal(s.t, "warnings", warnings(s.forwards(`{"region":"us"}`, nothing)), "")
			s.wantRecorded("decisions", `{"region":"withheld"}`)
			harness.Equal(s.t, "drift", s.instance().Text("drift"), "true")
		}},
		scenario{name: "updatable stands in for a schema", plans: "{service: db, plan: free, updatable: [size]}", run: func(s *site) {
			s.create(standard, harness.Plan(harness.PlanFree))
			s.answersItself(400, `{"backups":false}`).WantDescription("can update: size")
			s.forwards(`{"region":"eu","size":20}`, `{"size":20}`)
		}},
	)
}
