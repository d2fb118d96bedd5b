package updates_test

import (
	"net/http"
	"testing"

	"osbproxy/integration/harness"
)

const imported = `{"service_id":"service-db","plan_id":"plan-small","parameters":` + standard + `}`

func TestAdoption(t *testing.T) {
	t.Parallel()
	wasSmall := harness.Field("previous_values", `{"plan_id":"plan-small"}`)
	play(t,
		scenario{name: "updatable keys are sent once, and a fixed key's first value is its baseline", run: func(s *site) {
			s.b.Seed(id, harness.PlanSmall, standard)
			s.forwards(standard, `{"size":10,"backups":true}`, wasSmall).WantDescription("region", "not forwarded")
			harness.Equal(s.t, "adopted", s.instance().Text("adopted"), "true")
			s.forwards(standard, nothing)
			s.answersItself(400, `{"region":"us"}`)
		}},
		scenario{name: "a key that the create schema does not name gets no baseline", run: func(s *site) {
			s.b.Seed(id, harness.PlanSmall, standard)
			s.answersItself(400, `{"sise":20}`, wasSmall).WantDescription("sise", "did you mean size")
		}},
		scenario{name: "a bind adopts", run: func(s *site) {
			s.b.Seed(id, harness.PlanSmall, standard)
			s.Bind(id, "app", "").Want(201)
			harness.Equal(s.t, "the plan", s.instance().Text("plan_id"), harness.PlanSmall)
			s.forwards(`{"region":"eu","size":10}`, `{"size":10}`)
		}},
		scenario{name: "fetched values are never sent and cause no refusal", broker: harness.BrokerOptions{Retrievable: true}, policy: "send: merged, undeclared_keys: strict", run: func(s *site) {
			s.b.Seed(id, harness.PlanLarge, `{"region":"***","size":10,"data":{"tier":"***"}}`)
			s.forwards(`{"region":"eu","size":10}`, `{"size":10}`)
			s.wantRecorded("decisions", `{"region":"unchanged","size":"uncertain"}`)
			harness.Equal(s.t, "the plan", s.instance().Text("plan_id"), harness.PlanLarge)
		}},
		scenario{name: "without a schema fetched values count as held", broker: harness.BrokerOptions{Retrievable: true}, run: func(s *site) {
			s.b.Seed(id, harness.PlanFree, standard)
			s.forwards(`{"region":"eu","size":20,"backups":true}`, `{"size":20}`)
		}},
		scenario{name: "the first plan that a request names may be a change of plan", run: func(s *site) {
			s.b.Seed(id, harness.PlanSmall, standard)
			s.forwards(`{"size":10}`, `{"size":10}`)
			s.forwards(`{"size":10}`, `{"size":10}`, harness.Plan(harness.PlanLarge))
		}},
		scenario{name: "a first update in doubt is not forgotten", broker: harness.BrokerOptions{Retrievable: true}, run: func(s *site) {
			s.b.Seed(id, harness.PlanFree, standard)
			s.meets(harness.ApplyThenReply(500, `{}`), 500, `{"size":20}`)
			s.forwards(standard, `{"size":10}`)
		}},
	)
}

func TestOperatorsTools(t *testing.T) {
	t.Parallel()
	const path = "/instances/" + id
	play(t,
		scenario{name: "import gives a baseline, and an old file overwrites no update", run: func(s *site) {
			s.b.Seed(id, harness.PlanSmall, standard)
			s.admin(201, http.MethodPut, path, imported)
			s.answersItself(400, `{"region":"us"}`)
			s.forwards(`{"region":"eu","size":20,"backups":true}`, `{"size":20}`)
			s.admin(200, http.MethodPut, path, imported)
			s.forwards(standard, `{"size":10}`)
		}},
		scenario{name: "import refuses what is misspelt, missing or busy", run: func(s *site) {
			harness.Holds(s.t, "the text", s.admin(400, http.MethodPut, path, `{"service_id":"s","plan_id":"p","params":{}}`).Text("detail"), "params")
			harness.Holds(s.t, "the text", s.admin(400, http.MethodPut, path, `{"service_id":"s"}`).Text("detail"), "plan_id")
			harness.Holds(s.t, "the text", s.admin(400, http.MethodPut, path, `{"service_id":"s","plan_id":"p","upstream":"x"}`).Text("detail"), "upstream")
			s.create(standard)
			s.begins(harness.Async{}, `{"size":20}`)
			s.admin(409, http.MethodPut, path, imported)
		}},
		scenario{name: "resync repairs a change made at the broker", run: func(s *site) {
			s.create(standard)
			s.b.Seed(id, harness.PlanSmall, `{"region":"eu","size":99,"backups":true}`)
			s.forwards(standard, nothing)
			s.admin(200, http.MethodPost, path+"/resync", "")
			s.forwards(standard, `{"size":10,"backups":true}`)
			s.forwards(standard, nothing)
		}},
		scenario{name: "resync gives up a stuck operation", run: func(s *site) {
			s.create(standard)
			s.b.Hook(func(c harness.Call) harness.Script {
				if c.Kind == harness.Poll {
					return harness.Reply(500, `{}`)
				}
				return harness.Script{}
			})
			s.meets(harness.Reply(202, `{}`), 202, `{"size":20}`)
			s.answersItself(422, `{"size":10}`)
			s.admin(200, http.MethodPost, path+"/resync", "")
			s.forwards(`{"size":10}`, `{"size":10}`)
		}},
		scenario{name: "preview says what an update would do, and does nothing", run: func(s *site) {
			const parameters = `{"region":"us","size":"20","backups":true}`
			s.create(standard)
			before := s.instance()
			verdict := s.admin(200, http.MethodPost, path+"/preview?reveal=true", `{"parameters":`+parameters+`}`)
			harness.SameJSON(s.t, verdict.JSON("forwarded"), `{"size":20}`)
			harness.Holds(s.t, "the text", s.admin(200, http.MethodPost, path+"/preview", `{"parameters":{"region":"us"}}`).Text("errors", "0"), "region")
			harness.SameJSON(s.t, s.instance().Body, string(before.Body))
			harness.Equal(s.t, "entries", len(s.history().Items()), 1)
			s.forwards(parameters, `{"size":20}`)
			harness.SameJSON(s.t, verdict.JSON("decisions"), `{"region":"withheld","size":"changed","backups":"unchanged"}`)
		}},
		scenario{name: "observe keeps the fixed members that an update leaves out", policy: "mode: observe", run: func(s *site) {
			s.create(`{"data":{"edition":"cloud","tier":"a"}}`)
			s.forwards(`{"data":{"tier":"b"}}`, `{"data":{"tier":"b"}}`)
			verdict := s.admin(200, http.MethodPost, path+"/preview", `{"parameters":{"data":{"edition":"cloud","tier":"b"}}}`)
			harness.SameJSON(s.t, verdict.JSON("decisions"), `{"data":"unchanged"}`)
		}},
		scenario{name: "forget waits for credentials to go, and leaves the broker alone", run: func(s *site) {
			s.create(standard)
			s.Bind(id, "app", `{"alias":"a"}`).Want(201)
			s.admin(409, http.MethodDelete, path, "")
			s.Unbind(id, "app").Want(200)
			s.admin(204, http.MethodDelete, path, "")
			s.admin(404, http.MethodGet, path, "")
			s.forwards(standard, `{"size":10,"backups":true}`, harness.Plan(harness.PlanSmall))
		}},
	)
}

func TestObserveChangesNothingAndPreparesEnforce(t *testing.T) {
	t.Parallel()
	const plans = "{service: db, values: {backups: false}}"
	s := alone(t, scenario{policy: "mode: observe", plans: plans}, harness.ProxyOptions{})
	s.create(`{"region":"eu","size":"10"}`)
	s.brokerHolds(`{"region":"eu","size":"10"}`)
	s.Provision("invalid", `{"size":"many"}`).Want(201)
	for _, parameters := range []string{`{"region": "eu", "size": "20"}`, `{"region": "us"}`, `{"size": "many"}`, `{"size": "20"}`} {
		a := s.forwards(parameters, parameters)
		harness.Holds(t, "the text", string(s.b.Last(harness.Update).Body), parameters)
		harness.Equal(t, "the answer", string(a.Body)+warnings(a), "{}")
	}
	s.wantRecorded("observed", `true`)
	report := s.admin(200, http.MethodGet, "/report", "")
	harness.Equal(t, "updates observed", report.Text("plans", "0", "observed"), "4")
	harness.Equal(t, "refusals", report.Text("plans", "0", "refusals"), "2")
	harness.SameJSON(t, report.JSON("plans", "0", "keys"), `{
		"region": {"decisions": {"unchanged": 1, "withheld": 1}, "refusals": 1},
		"size": {"decisions": {"changed": 3}, "refusals": 1}}`)

	s.reconfigure(scenario{plans: plans})
	s.forwards(`{"region":"us","size":20,"backups":true}`, `{"backups":true}`)
}

func TestReadBack(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "a broker that resets omitted keys is noticed", broker: harness.BrokerOptions{Retrievable: true, ResetOmitted: true}, run: func(s *site) {
			s.create(standard)
			s.forwards(`{"size":20,"backups":true}`, `{"size":20}`)
			s.awaitKey("backups", "uncertain")
			harness.Holds(s.t, "the text", s.condition("ResetsOmittedKeys"), "db/small", "send: all")
			s.forwards(`{"size":30,"backups":true}`, `{"size":30,"backups":true}`)
		}},
		scenario{name: "so is an asynchronous one", broker: harness.BrokerOptions{Retrievable: true, ResetOmitted: true}, policy: "send: all", run: func(s *site) {
			s.create(standard)
			s.polls("succeeded", s.begins(harness.Async{Polls: 1}, `{"size":20}`))
			s.awaitKey("backups", "uncertain")
			harness.Holds(s.t, "the text", s.condition("ResetsOmittedKeys"), "send: merged")
		}},
		scenario{name: "a broker that keeps them is read three times", broker: harness.BrokerOptions{Retrievable: true}, run: func(s *site) {
			idle := func() bool {
				return harness.SQL(s.t, s.proxy.Options.DatabaseURL,
					`SELECT count(*) FROM operations o JOIN brokers b ON b.id = o.broker_id WHERE b.name = $1 AND due_at IS NOT NULL`, s.name)[0][0] == "0"
			}
			s.create(standard)
			for _, parameters := range []string{`{"size":1}`, `{"size":2}`, `{"size":3}`, `{"size":4}`} {
				s.forwards(parameters, parameters)
				harness.Eventually(s.t, "the background work to end", idle)
			}
			harness.Equal(s.t, "reads", s.b.Count(harness.GetInstance), 3)
			harness.Equal(s.t, "the condition", s.condition("ResetsOmittedKeys"), "")
			s.wantKey("backups", "applied", `true`)
		}},
	)
}
