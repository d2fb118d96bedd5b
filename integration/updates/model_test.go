package updates_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"osbproxy/integration/harness"
)

// fate is what the broker does with an update.
type fate string

const (
	applies      fate = "applies"
	refuses      fate = "refuses"
	failsBefore  fate = "fails before applying"
	failsAfter   fate = "fails after applying"
	answerIsLost fate = "applies and gives no answer"
	hangs        fate = "gives no answer and applies later"
	goesAsync    fate = "goes asynchronous"
)

// fates lists a fate as often as it should come up.
var fates = []fate{applies, applies, applies, applies, goesAsync, goesAsync, refuses, failsBefore, failsAfter, answerIsLost, hangs}

func (f fate) script() (script harness.Script, status int) {
	switch f {
	case refuses:
		return harness.Reply(400, `{}`), 400
	case failsBefore:
		return harness.Reply(500, `{}`), 500
	case failsAfter:
		return harness.ApplyThenReply(500, `{}`), 500
	case answerIsLost:
		return harness.ApplyThenDrop(), 502
	case hangs:
		return harness.Drop(), 502
	case goesAsync:
		return harness.GoAsync(harness.Async{}), 202
	default:
		return harness.Script{}, 200
	}
}

var (
	updatableKeys = []string{"size", "backups", "data"}
	// choices has few values, so that updates often return to an earlier one. Nil leaves the key out.
	choices = map[string][]any{
		"size":    {1, 2, "1", "3", nil},
		"backups": {true, false, nil},
		"data":    {map[string]any{"edition": "cloud", "tier": "a"}, map[string]any{"tier": "b"}, nil},
	}
)

// planKey stands for the plan among the keys in doubt.
const planKey = "plan_id"

// attempt is an update that reached the broker.
type attempt struct {
	asked map[string]any
	plan  string
	// sent are the keys forwarded, and touched those that it may have changed: all, on a change of plan.
	sent, touched []string
	token         string
}

// model is what a platform and an observer at the broker know of one instance.
type model struct {
	s      *site
	direct *harness.Platform
	id     string
	plan   string
	// excused has the keys that a rule lets the proxy send unchanged, and lasting
	// those for which that holds to the end, since a call for them got no answer.
	excused, lasting map[string]bool
	pending          *attempt
	late             [][]byte
}

// Run it longer, or with other seeds: -rapid.checks=1000 -rapid.seed=7.
func TestNoChangeIsLostAndNoneSentWithoutReason(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{broker: harness.BrokerOptions{Strict: true}}, harness.ProxyOptions{})
	direct, cases := harness.NewPlatform(t, s.b.URL), 0
	rapid.Check(t, func(t *rapid.T) {
		cases++
		m := &model{s: s, direct: direct, id: fmt.Sprint("case", cases), plan: harness.PlanSmall, excused: map[string]bool{}, lasting: map[string]bool{}}
		s.b.Hook(nil)
		s.Provision(m.id, `{"region":"eu","size":1,"backups":true,"data":{"edition":"cloud","tier":"a"}}`).Want(201)
		t.Repeat(map[string]func(*rapid.T){"update": m.update, "update again": m.update, "finish": m.finish, "poll": m.poll, "land late": m.land})
	})
}

func (m *model) update(t *rapid.T) {
	a := &attempt{
		asked: map[string]any{"region": "eu"},
		plan:  rapid.SampledFrom([]string{"", "", "", m.plan, harness.PlanSmall, harness.PlanLarge}).Draw(t, "plan"),
	}
	for _, key := range updatableKeys {
		if value := rapid.SampledFrom(choices[key]).Draw(t, key); value != nil {
			a.asked[key] = value
		}
	}
	f := rapid.SampledFrom(fates).Draw(t, "the broker")
	script, status := f.script()
	b := m.s.b
	b.Hook(func(c harness.Call) harness.Script {
		if c.Kind == harness.Update {
			return script
		}
		return harness.Script{}
	})
	body, err := json.Marshal(a.asked)
	if err != nil {
		t.Fatal(err)
	}
	held, calls, busy := b.Instance(m.id).Parameters, b.Count(harness.Update), b.Busy(m.id)
	answer := m.s.Update(m.id, string(body), harness.Plan(a.plan))
	if b.Count(harness.Update) == calls {
		repeat := m.pending != nil && answer.Status == 202 && answer.Text("operation") == m.pending.token
		if !repeat && (!busy || answer.Status != 422) {
			t.Fatalf("stuck: the update did not reach the broker: %v", answer)
		}
		return
	}
	if busy || answer.Status != status {
		t.Fatalf("the broker (busy: %t) %s, and the platform got %v", busy, f, answer)
	}

	call := b.Last(harness.Update)
	m.pending = nil
	m.checkForwarded(t, a, call.Parameters(), held)
	switch f {
	case refuses:
	case applies:
		m.succeeded(a)
		m.checkHeld(t, a)
	case goesAsync:
		a.token, m.pending = answer.Text("operation"), a
	case hangs:
		m.late = append(m.late, call.Body)
		excuse(m.lasting, a.touched)
	case answerIsLost:
		excuse(m.lasting, a.touched)
	default:
		excuse(m.excused, a.touched)
	}
}

func (m *model) inDoubt(key string) bool { return m.excused[key] || m.lasting[key] }

func (m *model) checkForwarded(t *rapid.T, a *attempt, forwarded, held map[string]any) {
	a.sent = slices.Sorted(maps.Keys(forwarded))
	if a.plan != "" && (a.plan != m.plan || m.inDoubt(planKey)) {
		a.sent, a.touched = append(a.sent, planKey), append(slices.Clone(updatableKeys), planKey)
		return
	}
	a.touched = a.sent
	for _, key := range a.sent {
		if updatablePart(forwarded[key]) == updatablePart(held[key]) && !m.inDoubt(key) {
			t.Fatalf("%s was forwarded though the broker is known to hold %v", key, held[key])
		}
	}
}

func (m *model) checkHeld(t *rapid.T, a *attempt) {
	held := m.s.b.Instance(m.id)
	for _, key := range updatableKeys {
		if want, asked := a.asked[key]; asked && updatablePart(held.Parameters[key]) != updatablePart(want) {
			t.Fatalf("a change was lost: the platform was told that %s is %v, and the broker holds %v", key, want, held.Parameters[key])
		}
	}
	if a.plan != "" && held.PlanID != a.plan {
		t.Fatalf("a change was lost: the platform was told that the plan is %s, and the broker holds %s", a.plan, held.PlanID)
	}
}

func (m *model) succeeded(a *attempt) {
	excuse(m.excused, a.touched)
	for _, key := range a.sent {
		delete(m.excused, key)
	}
	if a.plan != "" {
		m.plan = a.plan
	}
}

func (m *model) finish(t *rapid.T) {
	if !m.s.b.Busy(m.id) {
		t.Skip("no operation is in progress")
	}
	outcome := rapid.SampledFrom([]harness.Outcome{harness.Succeeded, harness.Succeeded, harness.Failed, harness.FailedButApplied}).Draw(t, "outcome")
	m.s.b.Finish(m.id, outcome)
	if outcome == harness.Succeeded {
		m.succeeded(m.pending)
	} else {
		excuse(m.excused, m.pending.touched)
	}
}

func (m *model) poll(t *rapid.T) {
	if m.pending == nil {
		t.Skip("there is nothing to poll")
	}
	answer := m.s.Poll(m.id, harness.Operation(m.pending.token))
	state := answer.Text("state")
	if answer.Status != 200 || (state == "in progress") != m.s.b.Busy(m.id) {
		t.Fatalf("the poll does not tell the broker's state: %v", answer)
	}
	if state == "succeeded" {
		m.checkHeld(t, m.pending)
	}
	if state != "in progress" {
		m.pending = nil
	}
}

// land applies a call that the proxy gave up on, behind its back.
func (m *model) land(t *rapid.T) {
	if len(m.late) == 0 || m.pending != nil {
		t.Skip("no call can land")
	}
	m.s.b.Hook(nil)
	m.direct.Update(m.id, "", harness.Body(string(m.late[0]))).Want(200)
	m.late = m.late[1:]
}

func excuse(set map[string]bool, keys []string) {
	for _, key := range keys {
		set[key] = true
	}
}

// updatablePart is a value as text, without what no update can change.
func updatablePart(value any) string {
	if object, ok := value.(map[string]any); ok {
		value = object["tier"]
	}
	return fmt.Sprint(value)
}
