package chaos_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"osbproxy/integration/harness"
)

// phase says what the platform does next about a binding.
type phase int

const (
	// awaited: poll the bind.
	awaited phase = iota
	// ready: fetch the secret.
	ready
	// held: an app uses the secret.
	held
	// unwanted: unbind until that succeeds. A bind that failed is cleaned up this way too.
	unwanted
	// leaving: poll the unbind.
	leaving
	gone
)

type binding struct {
	id, operation, secret string
	// credential is the ID of the shared credential, or "" for a plain binding.
	credential string
	phase      phase
}

// bindParameters are mostly aliases; the last makes a plain binding.
var bindParameters = []string{`{"alias":"a"}`, `{"alias":"a"}`, `{"alias":"a"}`, `{"alias":"b","role":"reader"}`, `{"alias":"b","role":"reader"}`, ""}

// take gives a worker one of the instance's bindings, or nil where it is to make one.
func (w worker) take(in *instance) *binding {
	in.mu.Lock()
	defer in.mu.Unlock()
	i := w.random.IntN(len(in.bindings) + 1)
	if i == len(in.bindings) {
		return nil
	}
	b := in.bindings[i]
	in.bindings = slices.Delete(in.bindings, i, i+1)
	return b
}

func (in *instance) put(b *binding) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if b.phase != gone {
		in.bindings = append(in.bindings, b)
	}
}

func (in *instance) newBinding() *binding {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.made++
	return &binding{id: fmt.Sprint(in.id, "-app-", in.made)}
}

func (w worker) stepBinding(in *instance) {
	b := w.take(in)
	if b == nil {
		w.bind(in, binds, bindParameters[w.random.IntN(len(bindParameters))])
		return
	}
	defer in.put(b)
	switch roll := w.random.IntN(10); {
	case b.phase != held:
		w.proceed(in, b)
	case roll < 2:
		w.bind(in, rotations, "", harness.Field("predecessor_binding_id", strconv.Quote(b.id)))
	case roll == 2 && b.credential != "":
		w.send(rotations, func(p *harness.Proxy) (harness.Answer, error) {
			return p.TryAdmin(http.MethodPost, harness.InstancePath("default", in.id)+"/credentials/"+b.credential+"/retire", "")
		})
	default:
		w.release(b)
		w.proceed(in, b)
	}
}

func (w worker) bind(in *instance, kind, parameters string, opts ...harness.Option) {
	b := in.newBinding()
	defer in.put(b)
	answer := w.send(kind, func(p *harness.Proxy) (harness.Answer, error) { return p.Try.Bind(in.id, b.id, parameters, opts...) })
	switch answer.Status {
	case http.StatusCreated:
		w.hold(b, answer)
	case http.StatusAccepted:
		b.phase, b.operation = awaited, answer.Text("operation")
	default:
		b.phase = unwanted
	}
}

// proceed sends the one request that moves a binding towards held or gone.
func (w worker) proceed(in *instance, b *binding) {
	poll := func(succeeded phase) {
		switch verdict(w.send(polls, func(p *harness.Proxy) (harness.Answer, error) {
			return p.Try.PollBinding(in.id, b.id, harness.Operation(b.operation))
		}), succeeded == gone) {
		case "succeeded":
			b.phase = succeeded
		case "failed":
			b.phase = unwanted
		}
	}
	switch b.phase {
	case awaited:
		poll(ready)
	case leaving:
		poll(gone)
	case ready:
		answer := w.send(fetches, func(p *harness.Proxy) (harness.Answer, error) { return p.Try.GetBinding(in.id, b.id) })
		if b.phase = unwanted; answer.Status == http.StatusOK {
			w.hold(b, answer)
		}
	case unwanted:
		switch answer := w.send(unbinds, func(p *harness.Proxy) (harness.Answer, error) { return p.Try.Unbind(in.id, b.id) }); answer.Status {
		case http.StatusOK, http.StatusGone:
			b.phase = gone
		case http.StatusAccepted:
			b.phase, b.operation = leaving, answer.Text("operation")
		}
	default:
	}
}

func (w worker) hold(b *binding, answer harness.Answer) {
	b.phase, b.secret, b.credential = held, answer.Secret(), answer.Text("metadata", "keyID")
	if b.credential != "" {
		w.tally.add(shared)
	}
	w.checkLive(b)
}

// release ends the platform's use of a secret. A revoked secret never comes
// back, so one that is live now has been live at every step since it was handed out.
func (w worker) release(b *binding) {
	w.checkLive(b)
	b.phase = unwanted
}

const revoked = "secrets revoked under a binding"

func (w worker) checkLive(b *binding) {
	if !w.cluster.broker.IsLive(b.secret) {
		w.tally.add(revoked)
		w.t.Errorf("%s holds credential %q, whose secret is not live", b.id, b.credential)
	}
}

// checkCredentials compares what the broker holds with what bindings use, before and after unbinding them all.
func (w worker) checkCredentials() {
	for _, keep := range []bool{true, false} {
		used, sharing := map[string]bool{}, 0
		for _, in := range w.instances {
			for _, b := range in.bindings {
				if b.phase == held && !keep {
					w.release(b)
				}
				if w.finish(in, b); b.phase == held {
					w.checkLive(b)
					used[b.secret] = true
					if b.credential != "" {
						sharing++
					}
				}
			}
		}
		w.awaitBackgroundWork()
		leaked := 0
		for _, made := range w.cluster.broker.Bindings() {
			if made.Live && !used[made.Secret] {
				leaked++
				w.t.Errorf("%s: the broker holds %s, which no binding uses", made.Instance, made.ID)
			}
		}
		if rows := harness.SQL(w.t, w.cluster.postgres.URL(), `SELECT instance_id, id FROM bindings WHERE credential_id IS NOT NULL`); len(rows) != sharing {
			w.t.Errorf("the platform holds %d bindings on shared credentials, and the proxy %d: %v", sharing, len(rows), rows)
		}
		w.t.Logf("%d credentials made, %d in use, %d leaked, %d %s", len(w.cluster.broker.Bindings()), len(used), leaked, w.tally.get(revoked), revoked)
	}
}

// finish takes a binding to held or gone.
func (w worker) finish(in *instance, b *binding) {
	harness.Eventually(w.t, b.id+" to be bound or unbound", func() bool {
		if b.phase != held && b.phase != gone {
			w.proceed(in, b)
		}
		return b.phase == held || b.phase == gone
	})
}

// awaitBackgroundWork moves the clock on whenever nothing is due, until every credential is at rest.
func (w worker) awaitBackgroundWork() {
	const q = `SELECT instance_id, id, state, due_at < osbproxy_now() + interval '1 minute' FROM credentials WHERE state NOT IN ('live', 'retired')`
	var rows [][]string
	for deadline, next := time.Now().Add(harness.Patience), time.Now(); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if rows = harness.SQL(w.t, w.cluster.postgres.URL(), q); len(rows) == 0 {
			return
		}
		if time.Now().After(next) || !slices.ContainsFunc(rows, func(row []string) bool { return row[3] == "t" }) {
			w.cluster.advance(lateWindow)
			next = time.Now().Add(3 * time.Second)
		}
	}
	w.t.Errorf("credentials are stuck: %v", rows)
}
