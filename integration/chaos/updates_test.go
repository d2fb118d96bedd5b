package chaos_test

import (
	"fmt"
	"net/http"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/jsonval"
)

const updatableKeys = 3

// settings have few values each, so that updates often return to an earlier one.
type settings struct {
	plan       string
	size, tier int
	backups    bool
}

func (s settings) parameters() string {
	return fmt.Sprintf(`{"region":"eu","size":%d,"backups":%t,"data":{"tier":"t%d"}}`, s.size, s.backups, s.tier)
}

// stepUpdate polls the instance's operation, or changes one setting.
func (w worker) stepUpdate(in *instance) {
	if in.operation != "" {
		w.poll(in)
		return
	}
	switch s := &in.wanted; w.random.IntN(10) {
	case 0:
		in.planUnsure = true
		s.plan = map[string]string{harness.PlanSmall: harness.PlanLarge, harness.PlanLarge: harness.PlanSmall}[s.plan]
	case 1, 2, 3:
		s.backups = !s.backups
	case 4, 5, 6:
		s.tier = 1 - s.tier
	default:
		s.size = w.random.IntN(3)
	}
	w.update(in)
}

// update sends all parameters, as Kubernetes does, and reports whether that has succeeded.
func (w worker) update(in *instance) bool {
	kind, plan := updates, ""
	if in.planUnsure {
		kind, plan = planChanges, in.wanted.plan
	}
	answer := w.send(kind, func(p *harness.Proxy) (harness.Answer, error) {
		return p.Try.Update(in.id, in.wanted.parameters(), harness.Plan(plan))
	})
	switch answer.Status {
	case http.StatusOK:
		w.updated(in)
	case http.StatusAccepted:
		in.operation = answer.Text("operation")
	}
	return answer.Status == http.StatusOK
}

func (w worker) poll(in *instance) {
	end := verdict(w.send(polls, func(p *harness.Proxy) (harness.Answer, error) {
		return p.Try.Poll(in.id, harness.Operation(in.operation))
	}), false)
	if end != "" {
		in.operation = ""
	}
	if end == "succeeded" {
		w.updated(in)
	}
}

const lost = "changes lost"

// updated checks an update that the platform has seen succeed.
func (w worker) updated(in *instance) {
	in.planUnsure = false
	held := w.cluster.broker.Instance(in.id)
	wanted, err := jsonval.ParseLenient([]byte(in.wanted.parameters()))
	if err != nil || held.PlanID != in.wanted.plan || !jsonval.Equal(wanted, held.Parameters) {
		w.tally.add(lost)
		w.t.Errorf("%s: the update to %s %s succeeded, but the broker holds %s %s", in.id, in.wanted.plan, in.wanted.parameters(), held.PlanID, jsonval.Encode(held.Parameters))
	}
}

// checkUpdates sends each instance's wanted parameters once more, to a broker that now behaves.
func (w worker) checkUpdates() {
	w.cluster.broker.FinishAll()
	// The leases of polls and the claims on background jobs are longer than those of calls.
	w.cluster.advance(time.Minute)
	stuck := 0
	for _, in := range w.instances {
		if !w.settle(in) {
			stuck++
			w.t.Errorf("%s is stuck: %v", in.id, w.cluster.replicas[0].Update(in.id, in.wanted.parameters()))
		}
	}
	if rows := harness.SQL(w.t, w.cluster.postgres.URL(), `SELECT id, state FROM instances WHERE state <> 'ready'`); len(rows) > 0 {
		w.t.Errorf("instances are not ready: %v", rows)
	}
	w.t.Logf("%d %s, %d instances stuck", w.tally.get(lost), lost, stuck)
}

// settle allows a few tries: the repeat of a pending update gets its 202 again, and that operation may have failed.
func (w worker) settle(in *instance) bool {
	for range 3 {
		if in.operation != "" {
			w.poll(in)
		}
		if w.update(in) {
			return true
		}
	}
	return false
}
