package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

// What the platform counts.
const (
	sent        = "operations sent"
	succeeded   = "operations answered with success"
	unanswered  = "operations without an answer"
	unavailable = "operations answered with 503"
	updates     = "succeeded: updates"
	planChanges = "succeeded: plan changes"
	polls       = "succeeded: polls"
	binds       = "succeeded: binds"
	fetches     = "succeeded: fetches of a binding"
	unbinds     = "succeeded: unbinds"
	rotations   = "succeeded: rotations"
	shared      = "secrets received of a shared credential"
)

// platform is what a platform knows of its instances and bindings.
type platform struct {
	t         *testing.T
	cluster   *cluster
	instances []*instance
	tally     *tally
}

// instance has one update at a time, and any number of binds and unbinds beside it.
type instance struct {
	id string

	updating sync.Mutex
	wanted   settings
	// planUnsure is set from a change of plan until an update that carries it succeeds.
	planUnsure bool
	// operation is the update that is being polled, or "".
	operation string

	mu sync.Mutex
	// bindings has those that no worker is busy with.
	bindings []*binding
	made     int
}

func newPlatform(t *testing.T, c *cluster, instances int) *platform {
	p := &platform{t: t, cluster: c, tally: newTally()}
	for i := range instances {
		in := &instance{id: fmt.Sprint("db-", i), wanted: settings{plan: harness.PlanSmall}}
		c.replicas[i%len(c.replicas)].Provision(in.id, in.wanted.parameters()).Want(http.StatusCreated)
		p.instances = append(p.instances, in)
	}
	return p
}

// worker sends one request at a time, each to a random replica.
type worker struct {
	*platform
	random *rand.Rand
}

func (w worker) work(ctx context.Context) {
	for ctx.Err() == nil {
		in := w.instances[w.random.IntN(len(w.instances))]
		switch roll := w.random.IntN(4); {
		case roll < 2 && in.updating.TryLock():
			w.stepUpdate(in)
			in.updating.Unlock()
		case roll == 2:
			// A few instances are crowded, so that binds race with each other and with the last unbind.
			w.stepBinding(w.instances[w.random.IntN(3)])
		default:
			w.stepBinding(in)
		}
	}
}

// send makes a call, and counts it under kind if it succeeds. Without an answer the status is 0.
func (w worker) send(kind string, call func(*harness.Proxy) (harness.Answer, error)) harness.Answer {
	w.tally.add(sent)
	answer, err := call(w.cluster.replicas[w.random.IntN(len(w.cluster.replicas))])
	switch {
	case err != nil:
		w.tally.add(unanswered)
		answer.Status = 0
		time.Sleep(50 * time.Millisecond)
	case answer.Status == http.StatusServiceUnavailable:
		w.tally.add(unavailable)
		time.Sleep(50 * time.Millisecond)
	case answer.Status <= http.StatusAccepted, answer.Status == http.StatusGone && kind == unbinds:
		w.tally.add(succeeded)
		w.tally.add(kind)
	}
	return answer
}

// verdict reads a poll's answer as "succeeded", "failed", or "" to poll again.
func verdict(answer harness.Answer, deleting bool) string {
	switch state := answer.Text("state"); {
	case answer.Status == http.StatusOK && state != "in progress":
		return state
	case answer.Status == http.StatusGone && deleting:
		return "succeeded"
	case answer.Status >= 400 && answer.Status < 500:
		return "failed"
	}
	return ""
}
