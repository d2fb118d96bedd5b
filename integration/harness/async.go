package harness

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
)

// Outcome is how an asynchronous operation ends.
type Outcome int

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	// FailedButApplied is told as "failed", though the change was made.
	FailedButApplied
)

// Async describes an asynchronous operation, whose change is made when it ends.
// Until then the same call gets the same 202, a delete cancels it, and any other
// change to the same instance or binding gets 422 ConcurrencyError.
type Async struct {
	// Polls, unless 0, ends the operation with Outcome at that poll, counting
	// from 1. Broker.Finish ends it in any case.
	Polls   int
	Outcome Outcome
	// Token is the "operation" to poll with; by default a random one. NoToken gives none.
	Token   string
	NoToken bool
	// TellOnce answers 404 to the polls after the one that told the end.
	TellOnce bool
	// Gone tells a delete's success by 410 instead of "succeeded".
	Gone bool
	// RetryAfter is the header of the 202 and of polls in progress.
	RetryAfter string
	// Description is given in every poll's answer.
	Description string
}

// target is an instance or, with both IDs, a binding.
type target struct{ instance, binding string }

type operation struct {
	Async
	kind        Kind
	body        []byte
	do          effect
	polls       int
	ended, told bool
}

// Finish ends the operation in progress on an instance, and fails the test if there is none.
func (b *Broker) Finish(instance string, outcome Outcome) {
	b.t.Helper()
	b.FinishBinding(instance, "", outcome)
}

// FinishBinding is Finish for a binding. A shared credential's ID is in Last(Bind).Binding.
func (b *Broker) FinishBinding(instance, binding string, outcome Outcome) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if op := b.pending(target{instance, binding}); op != nil {
		op.end(outcome)
	} else {
		b.t.Errorf("the broker has no operation in progress on %s %s", instance, binding)
	}
}

// FinishAll ends every operation in progress with the Outcome of its Async.
func (b *Broker) FinishAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for on := range b.operations {
		if op := b.pending(on); op != nil {
			op.end(op.Outcome)
		}
	}
}

// Busy reports whether an instance has an operation in progress.
func (b *Broker) Busy(instance string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pending(target{instance: instance}) != nil
}

func (b *Broker) latest(on target) *operation {
	if ops := b.operations[on]; len(ops) > 0 {
		return ops[len(ops)-1]
	}
	return nil
}

func (b *Broker) pending(on target) *operation {
	if op := b.latest(on); op != nil && !op.ended {
		return op
	}
	return nil
}

func (op *operation) end(outcome Outcome) {
	if op.ended, op.Outcome = true, outcome; outcome != Failed {
		op.do()
	}
}

func (op *operation) accepted() reply {
	r := reply{status: http.StatusAccepted, retryAfter: op.RetryAfter}
	if op.Token != "" {
		r.members = map[string]any{"operation": op.Token}
	}
	return r
}

// meetOperation settles a change that arrives during an operation: either the
// broker is busy and gives this answer, or the change may go on.
func (b *Broker) meetOperation(c Call) (answer reply, busy, cancelled bool) {
	switch op := b.pending(target{c.Instance, c.Binding}); {
	case op == nil:
		return reply{}, false, false
	case op.kind == c.Kind && bytes.Equal(op.body, c.Body):
		return op.accepted(), true, false
	case c.Method == http.MethodDelete:
		op.end(Failed)
		return reply{}, false, true
	}
	return refuse(http.StatusUnprocessableEntity, "ConcurrencyError", "another operation is in progress"), true, false
}

func (b *Broker) begin(c Call, a Async, do effect) reply {
	if c.Query.Get("accepts_incomplete") != "true" {
		return refuse(http.StatusUnprocessableEntity, "AsyncRequired", "this plan needs accepts_incomplete=true")
	}
	if !a.NoToken {
		a.Token = cmp.Or(a.Token, "op-"+rand.Text())
	}
	op, on := &operation{Async: a, kind: c.Kind, body: c.Body, do: do}, target{c.Instance, c.Binding}
	b.operations[on] = append(b.operations[on], op)
	return op.accepted()
}

// supersede makes a synchronous change the last operation, so that a poll
// without a token no longer tells of an older one.
func (b *Broker) supersede(c Call) {
	if on := (target{c.Instance, c.Binding}); b.latest(on) != nil {
		b.operations[on] = append(b.operations[on], nil)
	}
}

func (b *Broker) poll(c Call, exists bool) reply {
	on := target{c.Instance, c.Binding}
	op := b.latest(on)
	if token := c.Query.Get("operation"); token != "" {
		if op = b.named(on, token); op == nil && exists {
			return refuse(http.StatusBadRequest, "", "no such operation")
		}
	}
	switch {
	case op != nil:
		return op.poll()
	case exists:
		return reply{status: http.StatusOK, members: map[string]any{"state": "succeeded"}}
	}
	return reply{status: http.StatusGone}
}

func (b *Broker) named(on target, token string) *operation {
	for _, op := range slices.Backward(b.operations[on]) {
		if op != nil && op.Token == token {
			return op
		}
	}
	return nil
}

func (op *operation) poll() reply {
	if op.polls++; !op.ended && op.polls == op.Polls {
		op.end(op.Outcome)
	}
	r := reply{status: http.StatusOK, members: map[string]any{"state": "succeeded"}}
	if op.Description != "" {
		r.members["description"] = op.Description
	}
	switch {
	case !op.ended:
		r.members["state"], r.retryAfter = "in progress", op.RetryAfter
	case op.told && op.TellOnce:
		r = refuse(http.StatusNotFound, "", "no such operation")
	case op.Outcome != Succeeded:
		r.members["state"] = "failed"
	case op.Gone:
		r = reply{status: http.StatusGone}
	}
	op.told = op.ended
	return r
}
