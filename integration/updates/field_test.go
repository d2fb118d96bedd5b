package updates_test

import (
	"testing"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"osbproxy/integration/harness"
)

func version(v string) harness.Option { return harness.Header("X-Broker-API-Version", v) }

func TestCloudFoundry(t *testing.T) {
	t.Parallel()
	small := harness.Plan(harness.PlanSmall)
	play(t,
		scenario{name: "sends what the user typed, always with the plan, and {} on a rename", run: func(s *site) {
			s.Platform = s.At("", version("2.15"))
			s.create(standard, harness.Field("context", `{"platform":"cloudfoundry","instance_name":"old"}`))
			s.forwards(`{"size":20}`, `{"size":20}`, small)
			s.forwards(`{}`, `{}`, small, harness.Field("context", `{"platform":"cloudfoundry","instance_name":"new"}`))
			harness.Equal(s.t, "the name", s.instance().Text("name"), "new")
			a := s.forwards(`{"size":20}`, nothing, small).WantDescription("unchanged: size")
			harness.Lacks(s.t, "the text", string(a.Body), "operation")
		}},
		scenario{name: "polls a plan change with the old plan", run: func(s *site) {
			s.create(standard)
			op := s.begins(harness.Async{Polls: 1}, `{}`, harness.Plan(harness.PlanLarge))
			s.polls("succeeded", op, small)
			harness.Equal(s.t, "the plan", s.instance().Text("plan_id"), harness.PlanLarge)
		}},
		scenario{name: "deletes after a failed provision, and never polls that", run: func(s *site) {
			s.b.Next(harness.Provision, harness.Reply(500, `{}`), harness.ApplyThenReply(500, `{}`))
			s.Provision("never-made", standard).Want(500)
			s.Deprovision("never-made").Want(410)
			s.Provision(id, standard).Want(500)
			s.b.Next(harness.Deprovision, harness.GoAsync(harness.Async{Polls: 1}))
			s.Deprovision(id).Want(202)
			harness.Eventually(s.t, "the delete to be followed", func() bool { return s.instance().Text("state") == "gone" })
		}},
		scenario{name: "is never sent a null operation", run: func(s *site) {
			s.create(standard)
			s.begins(harness.Async{NoToken: true}, `{"size":20}`)
			harness.Lacks(s.t, "the text", string(s.answersItself(202, `{"size":20}`).Body), "operation")
		}},
	)
}

func TestServiceCatalog(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "resends everything, numbers as strings, and retries until it works", broker: harness.BrokerOptions{Strict: true}, run: func(s *site) {
			client := s.Client()
			_, err := client.ProvisionInstance(&osb.ProvisionRequest{
				InstanceID: id, ServiceID: harness.ServiceID, PlanID: harness.PlanSmall, OrganizationGUID: "org", SpaceGUID: "space",
				Parameters: map[string]any{"region": "eu", "size": "10"},
			})
			harness.Equal(s.t, "the provision's error", err, nil)
			s.b.Next(harness.Update, harness.ApplyThenReply(500, `{}`), harness.Reply(429, `{}`))
			for _, fails := range []bool{true, true, false} {
				_, err = client.UpdateInstance(&osb.UpdateInstanceRequest{InstanceID: id, ServiceID: harness.ServiceID, Parameters: map[string]any{"region": "eu", "size": "20"}})
				harness.Equal(s.t, "the update failed", err != nil, fails)
				harness.SameJSON(s.t, s.b.Last(harness.Update).Parameters(), `{"size":20}`)
			}
			s.wantKey("size", "applied", `20`)
		}},
		scenario{name: "changes the plan without parameters, and polls with the new one", run: func(s *site) {
			s.Platform = s.At("", version("2.14"))
			s.create(standard)
			s.polls("succeeded", s.begins(harness.Async{Polls: 1}, "", harness.Plan(harness.PlanLarge)), harness.Plan(harness.PlanLarge))
			s.forwards(`{"region":"eu","size":20,"backups":true}`, `{"size":20,"backups":true}`)
		}},
		scenario{name: "cleans up, needs JSON in a 410, and uses the ID again", run: func(s *site) {
			s.b.Next(harness.Provision, harness.Drop())
			s.Provision(id, standard).Want(502)
			s.b.Next(harness.Deprovision, harness.Reply(410, ""))
			harness.SameJSON(s.t, s.Deprovision(id).Want(410).Body, `{}`)
			s.create(standard)
			s.forwards(standard, nothing)
		}},
		scenario{name: "updates a plan that has left the catalog", run: func(s *site) {
			s.create(standard)
			s.b.SetCatalog(harness.CatalogOf(false, harness.PlanJSON(harness.PlanFree, "free", "")))
			harness.Lacks(s.t, "the text", string(s.Catalog().Want(200).Body), harness.PlanSmall)
			s.forwards(`{"region":"us","size":"20"}`, `{"size":20}`)
		}},
	)
}

func TestKorifiAndServiceManager(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "Korifi repeats PUT and DELETE until done, and never meets a 409 or 422", run: func(s *site) {
			s.b.Next(harness.Provision, harness.GoAsync(harness.Async{}))
			s.b.Next(harness.Deprovision, harness.GoAsync(harness.Async{}))
			for range 3 {
				s.Provision(id, `{"size":"10"}`).Want(202)
			}
			s.b.Finish(id, harness.Succeeded)
			s.Provision(id, `{"size":"10"}`).Want(200)
			s.wantKey("size", "applied", `10`)
			for range 3 {
				s.Deprovision(id).Want(202)
			}
			s.b.Finish(id, harness.Succeeded)
			s.Deprovision(id).Want(410)
			s.wantState("gone")
			harness.Lacks(s.t, "the text", string(s.history().Body), `"pending"`, `"uncertain"`)
		}},
		scenario{name: "Service Manager's signed context keeps its bytes", run: func(s *site) {
			const signed = `{ "z": "\u00e9<>", "a": 1.0,  "signature": "c2ln" }`
			s.Platform = s.At("", version("2.13"), harness.Field("context", signed))
			s.create(`{"region":"eu","size":"10"}`)
			s.forwards(`{"region":"eu","size":20}`, `{"size":20}`, harness.Plan(harness.PlanSmall))
			for _, call := range s.b.Calls(harness.Provision, harness.Update) {
				harness.Holds(s.t, "the text", string(call.Body), signed)
			}
		}},
	)
}

func TestKnownBrokersWorkWithTheirSettings(t *testing.T) {
	t.Parallel()
	const resized = `{"region":"eu","size":20,"backups":true}`
	free := harness.Plan(harness.PlanFree)
	refuseRegion := func(c harness.Call) harness.Script {
		if c.Kind == harness.Update && c.Parameters()["region"] != nil {
			return harness.Reply(400, `{"description":"attempt to update a prohibited parameter"}`)
		}
		return harness.Script{}
	}
	play(t,
		scenario{name: "one that has no update schema and refuses an unchanged fixed key", run: func(s *site) {
			s.b.Hook(refuseRegion)
			s.create(standard, free)
			s.forwards(resized, `{"size":20}`)
			s.brokerHolds(resized)
		}},
		scenario{name: "the same, for an instance older than the proxy", plans: "{service: db, updatable: [size, backups]}", run: func(s *site) {
			s.b.Hook(refuseRegion)
			s.b.Seed(id, harness.PlanFree, standard)
			s.forwards(resized, `{"size":20,"backups":true}`, free)
		}},
		scenario{name: "one that refuses any key outside its update schema", broker: harness.BrokerOptions{Strict: true}, run: func(s *site) {
			s.create(standard)
			harness.NewPlatform(s.t, s.b.URL).Update(id, resized).Want(400)
			s.forwards(resized, `{"size":20}`)
			s.brokerHolds(resized)
		}},
		scenario{name: "one whose flags hold for one request", policy: "send: all", run: func(s *site) {
			s.create(standard, free)
			for _, parameters := range []string{`{"size":20,"apply_at_maintenance_window":true}`, `{"size":30,"apply_at_maintenance_window":true}`, `{"size":40}`} {
				s.forwards(parameters, parameters)
			}
		}},
		scenario{name: "one that replaces all parameters, behind Kubernetes", broker: harness.BrokerOptions{ResetOmitted: true}, policy: "send: all", run: func(s *site) {
			s.create(standard, free)
			s.forwards(resized, resized)
			s.brokerHolds(resized)
		}},
		scenario{name: "one that replaces all parameters, behind Cloud Foundry", broker: harness.BrokerOptions{ResetOmitted: true}, policy: "send: merged", run: func(s *site) {
			s.create(standard, free)
			s.forwards(`{"size":20}`, resized, free)
			s.forwards(`{}`, resized, free)
			s.brokerHolds(resized)
		}},
		scenario{
			name:   "one that keeps everything under data, with fixed members and an action",
			broker: schemas("", `{"properties":{"data":{"additionalProperties":false,"properties":{"memory":{"type":"integer"},"requestedOperation":{"type":"object"}}}}}`),
			policy: "always_send: [data.requestedOperation]",
			run: func(s *site) {
				s.create(`{"data":{"edition":"cloud","memory":32}}`)
				s.forwards(`{"data":{"edition":"cloud","memory":32}}`, nothing)
				s.forwards(`{"data":{"edition":"cloud","memory":48}}`, `{"data":{"memory":48}}`)
				for range 2 {
					const action = `{"data":{"requestedOperation":{"name":"take_snapshot"}}}`
					s.forwards(action, action)
				}
			},
		},
	)
}
