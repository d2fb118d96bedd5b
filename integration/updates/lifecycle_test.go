package updates_test

import (
	"net/http"
	"testing"

	"osbproxy/integration/harness"
)

func TestProvisions(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "a repeat is the broker's to judge, and overwrites no later update", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"size":20}`, `{"size":20}`)
			s.Provision(id, standard).Want(200)
			s.Provision(id, `{"size":5}`).Want(409)
			s.wantKey("size", "applied", `20`)
			s.forwards(standard, `{"size":10}`)
		}},
		scenario{name: "a broker that creates the instance anew puts later updates in doubt", run: func(s *site) {
			s.create(standard)
			s.forwards(`{"size":20}`, `{"size":20}`)
			harness.NewPlatform(s.t, s.b.URL).Deprovision(id).Want(200)
			s.create(standard)
			s.forwards(`{"size":20}`, `{"size":20}`)
		}},
		scenario{name: "an instance made anew with other fixed keys is not held to the old ones", run: func(s *site) {
			s.create(`{"region":"eu","size":10}`)
			harness.NewPlatform(s.t, s.b.URL).Deprovision(id).Want(200)
			s.create(`{"region":"us","size":5}`)
			s.forwards(`{"region":"us"}`, nothing)
			s.forwards(`{"region":"us","size":10}`, `{"size":10}`)
			s.answersItself(400, `{"region":"eu"}`)
		}},
		scenario{name: "one that the broker refuses leaves nothing behind", run: func(s *site) {
			s.b.Next(harness.Provision, harness.Reply(400, `{}`))
			s.Provision(id, `{"region":"us","backups":true}`).Want(400)
			s.create(`{"region":"eu"}`)
			s.forwards(`{"region":"eu","backups":true}`, `{"backups":true}`)
		}},
		scenario{name: "one in doubt is settled by its repeat", run: func(s *site) {
			s.b.Next(harness.Provision, harness.ApplyThenReply(500, `{}`))
			s.Provision(id, standard).Want(500)
			s.wantState("unknown")
			s.Provision(id, standard).Want(200)
			s.wantState("ready")
			s.forwards(standard, nothing)
		}},
		scenario{name: "one in doubt can be updated", run: func(s *site) {
			s.b.Next(harness.Provision, harness.ApplyThenReply(500, `{}`))
			s.Provision(id, standard).Want(500)
			s.forwards(standard, `{"size":10,"backups":true}`)
			s.wantState("ready")
		}},
		scenario{name: "one that failed unseen gives way to one with other parameters", run: func(s *site) {
			s.b.Next(harness.Provision, harness.GoAsync(harness.Async{}), harness.GoAsync(harness.Async{Token: "second", Polls: 1}))
			s.Provision(id, standard).Want(202)
			s.wantState("provisioning")
			s.b.Finish(id, harness.Failed)
			s.Provision(id, `{"region":"us"}`).Want(202)
			s.polls("succeeded", harness.Operation("second"))
			s.wantState("ready")
			harness.SameJSON(s.t, s.instance().JSON("parameters"), `{"region":{"status":"applied","value":"us"}}`)
		}},
		scenario{name: "the failure of a first attempt does not end its repeat", run: func(s *site) {
			s.b.Next(harness.Provision, harness.GoAsync(harness.Async{Token: "first", RetryAfter: "3600"}), harness.GoAsync(harness.Async{Token: "second"}))
			s.Provision(id, standard).Want(202)
			s.b.Finish(id, harness.Failed)
			s.Provision(id, standard).Want(202)
			s.polls("failed", harness.Operation("first"))
			s.polls("in progress", harness.Operation("second"))
			s.b.Finish(id, harness.Succeeded)
			s.polls("succeeded", harness.Operation("second"))
			s.wantKey("size", "applied", `10`)
		}},
	)
}

func TestDeprovisions(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "values are erased, history stays, and the ID starts clean", run: func(s *site) {
			s.create(`{"region":"first-life","size":10}`)
			s.forwards(`{"region":"withheld-value","size":20}`, `{"size":20}`)
			s.Deprovision(id).Want(200)
			s.wantState("gone")
			harness.Equal(s.t, "entries", len(s.history().Items()), 3)
			harness.Lacks(s.t, "the text", string(s.history().Body)+string(s.instance().Body), "first-life", "withheld-value")
			s.Deprovision(id).Want(410)
			s.create(`{"region":"us"}`)
			harness.Equal(s.t, "drift", s.instance().Text("drift"), "false")
			s.forwards(`{"region":"us","size":20}`, `{"size":20}`)
		}},
		scenario{name: "a poll's 404 is passed on, and only its 410 shows the instance gone", run: func(s *site) {
			s.create(standard)
			s.b.Next(harness.Deprovision, harness.GoAsync(harness.Async{Gone: true, RetryAfter: "3600"}))
			op := harness.Operation(s.Deprovision(id).Want(202).Text("operation"))
			s.b.Next(harness.Poll, harness.Reply(404, `{}`))
			s.Poll(id, op).Want(404)
			s.wantState("deprovisioning")
			s.b.Finish(id, harness.Succeeded)
			s.Poll(id, op).Want(410)
			s.wantState("gone")
		}},
		scenario{name: "one that fails keeps the instance usable", run: func(s *site) {
			s.create(standard)
			s.b.Next(harness.Deprovision, harness.Reply(500, `{}`), harness.GoAsync(harness.Async{Token: "t", Polls: 1, Outcome: harness.Failed}))
			s.Deprovision(id).Want(500)
			s.Deprovision(id).Want(202)
			s.polls("failed", harness.Operation("t"))
			s.forwards(`{"region":"eu","size":20,"backups":true}`, `{"size":20}`)
		}},
		scenario{name: "an ID used again starts clean though we never saw the delete end", run: func(s *site) {
			s.create(standard)
			s.b.Next(harness.Deprovision, harness.ApplyThenDrop(), harness.GoAsync(harness.Async{}))
			s.Deprovision(id).Want(502)
			s.create(`{"region":"us"}`)
			s.forwards(`{"region":"us","size":10}`, `{"size":10}`)
			s.Deprovision(id).Want(202)
			s.b.Finish(id, harness.Succeeded)
			s.create(`{"region":"ap"}`)
			s.forwards(`{"region":"ap","size":10}`, `{"size":10}`)
		}},
		scenario{name: "an update's 404 or 410 does not show the instance gone", run: func(s *site) {
			s.create(standard)
			s.meets(harness.Reply(410, `{}`), 410, `{"size":20}`)
			s.b.Next(harness.Deprovision, harness.Reply(404, `{}`))
			s.Deprovision(id).Want(404)
			s.wantKey("size", "applied", `10`)
		}},
		scenario{name: "a delete or poll of something unknown is forwarded", run: func(s *site) {
			s.b.Seed(id, harness.PlanSmall, standard)
			s.polls("succeeded")
			s.Deprovision(id).Want(200)
			harness.Equal(s.t, "the broker has it", s.b.Has(id), false)
			s.admin(404, http.MethodGet, "/instances/never", "")
		}},
	)
}

func TestRepeatedProvisionCarriesTheFirstDefaults(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{plans: "{service: db, values: {size: 10}}"}, harness.ProxyOptions{})
	s.create(`{"region":"eu"}`)
	s.reconfigure(scenario{plans: "{service: db, values: {size: 50}}"})
	s.Provision(id, `{"region":"eu"}`).Want(200)
	s.Provision("new", `{"region":"eu"}`).Want(201)
	harness.SameJSON(t, s.b.Instance("new").Parameters, `{"region":"eu","size":50}`)
}
