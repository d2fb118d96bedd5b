package aliases_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"osbproxy/integration/harness"
)

// behaviours are how the broker may treat a bind or an unbind.
var behaviours = map[string]harness.Script{
	"normal": {}, "normal again": {}, "normal once more": {},
	"refuse":             harness.Reply(400, `{}`),
	"fail":               harness.Reply(500, `{}`),
	"apply and fail":     harness.ApplyThenReply(500, `{}`),
	"apply and drop":     harness.ApplyThenDrop(),
	"async":              harness.GoAsync(harness.Async{Polls: 2, TellOnce: true}),
	"async fail":         harness.GoAsync(harness.Async{Polls: 1, Outcome: harness.Failed}),
	"async fail applied": harness.GoAsync(harness.Async{Polls: 1, Outcome: harness.FailedButApplied}),
}

// model is a platform that knows which of its bindings must share a secret.
type model struct {
	*instance
	made int
	// held has the bindings that apps use, waiting those that got a 202, and unwanted those still to be unbound.
	held              map[string]grant
	waiting, unwanted map[string]string
	// retired has the IDs of credentials that must take no new binding.
	retired map[string]bool
}

type grant struct{ alias, credential, secret string }

func TestCredentialsLiveExactlyAsLongAsTheirBindings(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{SecretOnce: true})
	var models []*model
	rapid.Check(t, func(rt *rapid.T) {
		m := &model{instance: s.provision(t), held: map[string]grant{}, waiting: map[string]string{}, unwanted: map[string]string{}, retired: map[string]bool{}}
		models = append(models, m)
		rt.Repeat(map[string]func(*rapid.T){
			"bind": m.stepBind, "bind again": m.stepBind, "poll": m.stepPoll, "unbind": m.stepUnbind, "clean up": m.stepCleanUp,
			"retire": m.stepRetire, "rotate": m.stepRotate, "": m.check,
		})
	})
	if t.Failed() {
		return
	}

	// The cases share the wait for background work.
	for _, m := range models {
		m.next(harness.Unbind)
		for _, id := range slices.Concat(slices.Collect(maps.Keys(m.waiting)), slices.Collect(maps.Keys(m.unwanted))) {
			harness.Eventually(t, "an unbind to succeed", func() bool { return m.unbind(id).Want(200, 202, 410).Status != 202 })
		}
	}
	harness.Eventually(t, "background work to end", func() bool {
		s.advance(lateWindow)
		time.Sleep(500 * time.Millisecond)
		return len(harness.SQL(t, s.proxy.Options.DatabaseURL, `SELECT id FROM credentials WHERE state NOT IN ('live', 'retired')`)) == 0
	})
	for _, m := range models {
		used := map[string]bool{}
		for _, g := range m.held {
			used[g.secret] = true
		}
		m.wantLive(slices.Collect(maps.Keys(used))...)
	}
}

func pick[V any](rt *rapid.T, label string, from map[string]V) string {
	if len(from) == 0 {
		rt.Skip("there is no " + label)
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(from))).Draw(rt, label)
}

// send reports a missing answer to rapid, which the platform's own methods would not.
func (m *model) send(rt *rapid.T, call func(*harness.Caller) (harness.Answer, error)) harness.Answer {
	answer, err := call(m.proxy.Try)
	if err != nil {
		rt.Fatal(err)
	}
	return answer
}

func (m *model) stepBind(rt *rapid.T) {
	alias := rapid.SampledFrom([]string{"x", "y"}).Draw(rt, "alias")
	m.bindAs(rt, alias, `{"alias":"`+alias+`"}`)
}

func (m *model) stepRotate(rt *rapid.T) {
	id := pick(rt, "binding", m.held)
	m.retired[m.held[id].credential] = true
	m.bindAs(rt, m.held[id].alias, "", harness.Field("predecessor_binding_id", strconv.Quote(id)))
}

func (m *model) bindAs(rt *rapid.T, alias, parameters string, opts ...harness.Option) {
	m.made++
	id, calls := fmt.Sprint("app-", m.made), len(m.calls(harness.Bind))
	m.next(harness.Bind, behaviours[pick(rt, "behaviour", behaviours)])
	answer := m.send(rt, func(p *harness.Caller) (harness.Answer, error) { return p.Bind(m.id, id, parameters, opts...) })
	for other, g := range m.held {
		if g.alias == alias && !m.retired[g.credential] && (answer.Secret() != g.secret || len(m.calls(harness.Bind)) != calls) {
			rt.Fatalf("%v\nwant the secret of %s, without a call upstream", answer, other)
		}
	}
	switch {
	case m.retired[keyID(answer)]:
		rt.Fatalf("%v\nthat credential is retired", answer)
	case answer.Status == http.StatusCreated:
		m.held[id] = grant{alias, keyID(answer), answer.Secret()}
	case answer.Status == http.StatusAccepted:
		m.waiting[id] = alias
	default:
		m.unwanted[id] = alias
	}
}

func (m *model) stepPoll(rt *rapid.T) {
	id := pick(rt, "pending binding", m.waiting)
	switch answer := m.send(rt, func(p *harness.Caller) (harness.Answer, error) { return p.PollBinding(m.id, id) }); answer.Text("state") {
	case "in progress":
		return
	case "succeeded":
		answer = m.send(rt, func(p *harness.Caller) (harness.Answer, error) { return p.GetBinding(m.id, id) })
		m.held[id] = grant{m.waiting[id], keyID(answer), answer.Secret()}
	case "failed":
		m.unwanted[id] = m.waiting[id]
	default:
		rt.Fatalf("%v\nwant a state", answer)
	}
	delete(m.waiting, id)
}

func (m *model) stepUnbind(rt *rapid.T) {
	id := pick(rt, "binding", m.held)
	m.unwanted[id] = m.held[id].alias
	delete(m.held, id)
	m.tryUnbind(rt, id)
}

func (m *model) stepCleanUp(rt *rapid.T) { m.tryUnbind(rt, pick(rt, "unwanted binding", m.unwanted)) }

func (m *model) tryUnbind(rt *rapid.T, id string) {
	m.next(harness.Unbind, behaviours[pick(rt, "behaviour", behaviours)])
	answer := m.send(rt, func(p *harness.Caller) (harness.Answer, error) { return p.Unbind(m.id, id) })
	if answer.Status == http.StatusOK || answer.Status == http.StatusGone {
		delete(m.unwanted, id)
	}
}

func (m *model) stepRetire(rt *rapid.T) {
	id := m.held[pick(rt, "binding", m.held)].credential
	m.retired[id] = true
	answer, err := m.proxy.TryAdmin(http.MethodPost, harness.InstancePath("default", m.id)+credentialPath(id)+"/retire", "")
	if err != nil || answer.Status != http.StatusOK {
		rt.Fatalf("retire: %v, %v", answer, err)
	}
}

func (m *model) check(rt *rapid.T) {
	for id, g := range m.held {
		if !m.broker.IsLive(g.secret) {
			rt.Fatalf("%s holds credential %q, whose secret is not live", id, g.credential)
		}
	}
}
