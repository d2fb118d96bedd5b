package updates_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestRevertAfterFailureReachesBroker(t *testing.T) {
	t.Parallel()
	var all []scenario
	for name, c := range map[string]struct {
		script harness.Script
		status int
	}{
		"500":                  {harness.ApplyThenReply(500, `{}`), 500},
		"503":                  {harness.ApplyThenReply(503, `<html>`), 503},
		"408":                  {harness.ApplyThenReply(408, `{}`), 408},
		"an unreadable answer": {harness.ApplyThenReply(200, `<html>`), 502},
		"a cut connection":     {harness.ApplyThenDrop(), 502},
	} {
		all = append(all, scenario{name: name, run: func(s *site) {
			s.create(standard)
			s.meets(c.script, c.status, `{"size":20,"backups":true}`)
			s.wantRecorded("state", `"uncertain"`)
			s.wantKey("size", "uncertain", `10`)
			s.forwards(standard, `{"size":10}`)
			s.wantRecorded("decisions", `{"region":"unchanged","size":"uncertain","backups":"unchanged"}`)
			s.brokerHolds(standard)
		}})
	}
	play(t, all...)
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	play(t,
		scenario{name: "a refusal leaves the keys as they were", run: func(s *site) {
			s.create(standard)
			for _, status := range []int{400, 404, 409, 422, 429} {
				s.meets(harness.Reply(status, `{}`), status, `{"size":20}`)
				s.wantKey("size", "applied", `10`)
			}
			s.forwards(`{"size":20}`, `{"size":20}`)
		}},
		scenario{name: "a call that never left leaves the keys as they were", run: func(s *site) {
			s.create(standard)
			s.b.Down()
			// A pooled connection may be found dead only after the call was written to it.
			harness.Eventually(s.t, "a refused connection", func() bool { return s.Update(id, "").Status == 503 })
			s.Update(id, `{"size":20}`).Want(503)
			s.wantKey("size", "applied", `10`)
		}},
		scenario{name: "the doubt of an answered call ends with the next success", run: func(s *site) {
			s.create(standard)
			s.meets(harness.Reply(500, `{}`), 500, `{"size":20}`)
			s.forwards(`{"backups":false}`, `{"backups":false}`)
			s.forwards(`{"size":10}`, `{"size":10}`)
			s.forwards(`{"size":10}`, nothing)
		}},
		scenario{name: "the doubt of a 202 that cannot be read outlasts the next success", run: func(s *site) {
			s.create(standard)
			s.meets(harness.Reply(202, `<html>`), 502, `{"size":20}`)
			s.forwards(`{"size":10}`, `{"size":10}`)
			s.forwards(`{"size":10}`, `{"size":10}`)
		}},
		scenario{name: "a plan in doubt stays the last confirmed one, and going back resends every key", run: func(s *site) {
			s.create(standard)
			s.meets(harness.ApplyThenReply(500, `{}`), 500, "", harness.Plan(harness.PlanLarge))
			harness.Equal(s.t, "the plan", s.instance().Text("plan_id"), harness.PlanSmall)
			s.forwards(standard, `{"size":10,"backups":true}`, harness.Plan(harness.PlanSmall))
			s.forwards(standard, nothing, harness.Plan(harness.PlanSmall))
		}},
		scenario{name: "a platform that hangs up cancels nothing", run: func(s *site) {
			s.create(standard)
			ctx, hangUp := context.WithCancel(s.t.Context())
			hold, status := s.inFlight(`{"size":20}`, harness.Context(ctx))
			hangUp()
			harness.Equal(s.t, "the status", status(), 0)
			s.wantKey("size", "pending", `10`)
			hold.Release()
			s.awaitKey("size", "applied")
			s.forwards(`{"size":20}`, nothing)
		}},
		scenario{name: "a bind does not wait for the lease", run: func(s *site) {
			s.create(standard)
			hold, status := s.inFlight(`{"size":20}`)
			s.Bind(id, "app", `{"alias":"a"}`).Want(201)
			hold.Release()
			harness.Equal(s.t, "the status", status(), 200)
			s.wantKey("size", "applied", `20`)
		}},
		scenario{name: "a request that waits too long for a call in flight gets ConcurrencyError", run: func(s *site) {
			s.create(standard)
			hold, status := s.inFlight(`{"size":20}`)
			harness.Equal(s.t, "the error", s.answersItself(422, `{"size":30}`).Text("error"), "ConcurrencyError")
			hold.Release()
			harness.Equal(s.t, "the status", status(), 200)
		}},
	)
}

func TestCallThatLandsLateIsRepairedUntilTenMinutesHavePassed(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	s.create(standard)
	s.reconfigure(scenario{upstream: "timeout: 1s"})
	hold, status := s.inFlight(`{"size":20}`)
	harness.Equal(t, "the status", status(), 504)
	s.reconfigure(scenario{})

	s.forwards(standard, `{"size":10}`)
	hold.Release()
	s.brokerHolds(`{"region":"eu","size":20,"backups":true}`)
	s.advance(8 * time.Minute)
	s.forwards(standard, `{"size":10}`)
	s.advance(2 * time.Minute)
	s.forwards(standard, `{"size":10}`)
	s.forwards(standard, nothing)
	s.brokerHolds(standard)
}

func TestReplicasTakeTurnsAndAgreeWithTheBroker(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	sites := []*site{s, s.through(s.proxy.Replica())}
	s.create(standard)
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			if a, err := sites[i%2].Try.Update(id, fmt.Sprintf(`{"size":%d,"backups":false}`, i)); err != nil || a.Status != 200 {
				t.Errorf("got %v (%v)", a, err)
			}
		})
	}
	all.Wait()
	carried := 0
	for _, call := range s.b.Calls(harness.Update) {
		if call.Parameters()["backups"] != nil {
			carried++
		}
	}
	harness.Equal(t, "updates that carried the change common to all", carried, 1)
	s.wantKey("size", "applied", fmt.Sprint(s.b.Instance(id).Parameters["size"]))
}
