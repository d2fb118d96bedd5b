package updates_test

import (
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestAsynchronousUpdates(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "keys are pending until the operation succeeds", run: func(s *site) {
			s.create(standard)
			op := s.begins(harness.Async{}, `{"size":20}`)
			s.polls("in progress", op)
			s.wantState("updating")
			s.wantKey("size", "pending", `10`)
			s.b.Finish(id, harness.Succeeded)
			s.polls("succeeded", op)
			s.wantState("ready")
			s.wantRecorded("state", `"succeeded"`)
			s.forwards(`{"size":20}`, nothing)
		}},
		scenario{name: "after a failure both the same value and the old one are forwarded", run: func(s *site) {
			s.create(standard)
			for range 2 {
				s.polls("failed", s.begins(harness.Async{Polls: 1, Outcome: harness.FailedButApplied}, `{"size":20}`))
				harness.SameJSON(s.t, s.b.Last(harness.Update).Parameters(), `{"size":20}`)
				s.wantRecorded("state", `"failed"`)
			}
			harness.Equal(s.t, "updates", s.b.Count(harness.Update), 2)
			s.forwards(standard, `{"size":10}`)
		}},
		scenario{name: "the same update gets the same 202, and another one ConcurrencyError", run: func(s *site) {
			s.create(standard)
			s.begins(harness.Async{Token: "t"}, `{"size":20,"backups":true}`)
			harness.Equal(s.t, "the operation", s.answersItself(202, `{"backups":true, "size":20}`).Text("operation"), "t")
			harness.Equal(s.t, "the error", s.answersItself(422, `{"size":20,"backups":true}`, harness.Sync()).Text("error"), "AsyncRequired")
			harness.Equal(s.t, "the error", s.answersItself(422, `{"size":10}`).Text("error"), "ConcurrencyError")
		}},
		scenario{name: "another update finds out that the operation has ended, and the end is replayed", run: func(s *site) {
			s.create(standard)
			op := s.begins(harness.Async{TellOnce: true}, `{"size":20}`)
			s.b.Finish(id, harness.Succeeded)
			s.forwards(`{"size":20,"backups":false}`, `{"backups":false}`)
			s.polls("succeeded", op)
			s.polls("succeeded", op)
		}},
		scenario{name: "a poll for an older operation never settles a newer one", run: func(s *site) {
			s.create(standard)
			older := s.begins(harness.Async{Polls: 1}, `{"size":20}`)
			s.polls("succeeded", older)
			s.begins(harness.Async{Token: "newer"}, `{"size":30}`)
			s.polls("succeeded", older)
			s.b.Hook(func(c harness.Call) harness.Script {
				if c.Kind == harness.Poll && c.Query.Get("operation") != "newer" {
					return harness.Reply(200, `{"state":"succeeded"}`)
				}
				return harness.Script{}
			})
			s.polls("succeeded")
			s.polls("succeeded", harness.Operation("from before the proxy"))
			s.wantKey("size", "pending", `20`)
		}},
		scenario{name: "a token used again, or none, never replays the earlier end", run: func(s *site) {
			s.create(standard)
			for _, async := range []harness.Async{{Token: "update"}, {NoToken: true}} {
				for _, parameters := range []string{`{"size":20}`, `{"size":30}`} {
					op := s.begins(async, parameters)
					s.polls("in progress", op)
					s.b.Finish(id, harness.Succeeded)
					s.polls("succeeded", op)
				}
				s.wantKey("size", "applied", `30`)
			}
		}},
		scenario{name: "an operation that the broker disowns blocks no update, not even the same one", run: func(s *site) {
			s.create(standard)
			for _, next := range []string{`{"size":10}`, `{"size":20}`} {
				s.meets(harness.Reply(202, `{"operation":"forgotten"}`), 202, `{"size":20}`)
				s.Poll(id, harness.Operation("forgotten")).Want(400)
				s.forwards(next, next)
			}
		}},
		scenario{name: "a poll that errors settles nothing", run: func(s *site) {
			s.create(standard)
			op := s.begins(harness.Async{RetryAfter: "3600"}, `{"size":20}`)
			for _, status := range []int{500, 404, 410} {
				s.b.Next(harness.Poll, harness.Reply(status, `{}`))
				s.Poll(id, op).Want(status)
				s.wantKey("size", "pending", `10`)
			}
			s.answersItself(202, `{"size":20}`)
		}},
		scenario{name: "warnings are in the description of the 202 and of every poll", run: func(s *site) {
			s.create(standard)
			a := s.meets(harness.GoAsync(harness.Async{Description: "resizing"}), 202, `{"region":"us","size":20}`).WantDescription("region")
			op := harness.Operation(a.Text("operation"))
			s.polls("in progress", op).WantDescription("resizing", "region cannot be changed")
			s.b.Finish(id, harness.Succeeded)
			for range 2 {
				s.polls("succeeded", op).WantDescription("resizing", "region cannot be changed")
			}
		}},
		scenario{name: "an operation may be 10,000 characters of anything", run: func(s *site) {
			s.create(standard)
			token := strings.Repeat(`a&b=%2F+; "é#?/`, 700)[:10000]
			op := s.begins(harness.Async{Token: token, TellOnce: true}, `{"size":20}`)
			s.polls("in progress", op)
			s.b.Finish(id, harness.Succeeded)
			s.forwards(`{"size":20,"backups":false}`, `{"backups":false}`)
			s.polls("succeeded", op)
		}},
		scenario{name: "an older operation's success does not clear the doubt of a later call", policy: "mode: observe", run: func(s *site) {
			s.create(standard)
			op := s.begins(harness.Async{}, `{"size":20}`)
			s.meets(harness.Reply(500, `{}`), 500, `{"size":30}`)
			s.b.Finish(id, harness.Succeeded)
			s.polls("succeeded", op)
			s.wantKey("size", "uncertain", `20`)
		}},
		scenario{name: "a deprovision is not held back", run: func(s *site) {
			s.create(standard)
			s.begins(harness.Async{}, `{"size":20}`)
			s.b.Next(harness.Deprovision, harness.Reply(422, `{"error":"ConcurrencyError"}`))
			s.Deprovision(id).Want(422)
			s.wantState("updating")
			s.Deprovision(id).Want(200)
			s.wantState("gone")
			harness.Lacks(s.t, "the text", string(s.history().Body), `"pending"`)
		}},
	)
}

func TestAbandonedOperationIsFollowedAndItsEndReplayedByAnyReplica(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	s.create(standard)
	op := s.begins(harness.Async{TellOnce: true}, `{"size":20}`, harness.Plan(harness.PlanLarge), harness.Header("X-Broker-API-Version", "2.15"))
	s.proxy.Kill()
	s.b.Finish(id, harness.Succeeded)
	s.advance(time.Minute)
	s = s.through(s.proxy.Replica())
	s.awaitKey("size", "applied")

	own := s.b.Last(harness.Poll)
	harness.Equal(t, "the version of our poll", own.Header.Get("X-Broker-API-Version"), "2.15")
	harness.Equal(t, "the plan of our poll", own.Query.Get("plan_id"), harness.PlanSmall)
	s.polls("succeeded", op)
	harness.Equal(t, "the plan", s.instance().Text("plan_id"), harness.PlanLarge)
}

func TestOwnPollsHonourRetryAfterAndThePlansDeadline(t *testing.T) {
	t.Parallel()
	catalog := harness.CatalogOf(false, `{"id":"plan-small","name":"small","description":"A plan","maximum_polling_duration":7200}`)
	s := alone(t, scenario{broker: harness.BrokerOptions{Catalog: catalog}}, harness.ProxyOptions{})
	s.create(standard)
	s.begins(harness.Async{RetryAfter: "3600"}, `{"size":20}`)
	// The end of an operation that asked for no pause shows that the background work has run.
	s.b.Next(harness.Provision, harness.GoAsync(harness.Async{Polls: 1}))
	s.Provision("witness", "").Want(202)
	s.advance(50 * time.Minute)
	harness.Eventually(t, "the witness to be polled", func() bool { return s.admin(200, "GET", "/instances/witness", "").Text("state") == "ready" })
	harness.Equal(t, "polls", s.b.Count(harness.Poll), 1)

	s.advance(30 * time.Minute)
	harness.Equal(t, "the instance polled", s.b.WaitCall(harness.Poll, 2).Instance, id)
	s.wantKey("size", "pending", `10`)
	s.advance(41 * time.Minute)
	s.awaitKey("size", "uncertain")
	s.wantState("ready")
	s.b.Finish(id, harness.Succeeded)
	s.forwards(standard, `{"size":10}`)
}
