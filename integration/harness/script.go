package harness

import (
	"net/http"
	"sync"
	"time"
)

// Script says how the broker treats one call. The zero Script treats it
// normally. A call that the broker would refuse is never applied.
type Script struct {
	// Status, with Body, replaces the answer. Drop closes the connection instead.
	// Either way the call has no effect unless Apply is set.
	Status int
	Body   string
	Drop   bool
	Apply  bool
	// Header is added to the answer.
	Header http.Header
	// Extra is a JSON object whose members join or replace those of a successful
	// answer. A binding keeps them, for repeats and for GET.
	Extra string
	// Async makes the call's effect an asynchronous operation.
	Async *Async
	// Delay passes before the call is treated, even if the caller gives up.
	Delay time.Duration
	// Hold keeps the call waiting until it is released.
	Hold *Hold
}

// Reply answers without applying the call.
func Reply(status int, body string) Script { return Script{Status: status, Body: body} }

// ApplyThenReply applies the call, then gives this answer.
func ApplyThenReply(status int, body string) Script {
	return Script{Status: status, Body: body, Apply: true}
}

// Drop closes the connection without applying the call.
func Drop() Script { return Script{Drop: true} }

// ApplyThenDrop applies the call, then closes the connection.
func ApplyThenDrop() Script { return Script{Drop: true, Apply: true} }

// GoAsync answers 202, or 422 AsyncRequired to a call without accepts_incomplete.
func GoAsync(a Async) Script { return Script{Async: &a} }

// Extra treats the call normally, with more members in its answer.
func Extra(object string) Script { return Script{Extra: object} }

// WithHeader gives the script with one more header in its answer.
func (s Script) WithHeader(name, value string) Script {
	if s.Header = s.Header.Clone(); s.Header == nil {
		s.Header = http.Header{}
	}
	s.Header.Add(name, value)
	return s
}

// Next queues scripts for the coming calls of a kind, one each.
func (b *Broker) Next(kind Kind, scripts ...Script) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts[kind] = append(b.scripts[kind], scripts...)
}

// Hook has choose pick the script of every call for which none is queued; nil
// ends that. It runs for one call at a time, so it can draw from a seeded
// generator, and it may use the broker's methods other than Hook.
func (b *Broker) Hook(choose func(Call) Script) {
	b.hookMu.Lock()
	defer b.hookMu.Unlock()
	b.hook = choose
}

// Hold keeps one call waiting, even after its caller has gone, so that it can land late.
type Hold struct {
	b                       *Broker
	call                    Call
	then                    Script
	release                 sync.Once
	arrived, released, done chan struct{}
}

// Hold holds the next call of a kind.
func (b *Broker) Hold(kind Kind) *Hold {
	h := b.NewHold()
	b.Next(kind, Script{Hold: h})
	return h
}

// NewHold makes a hold for one Script, such as a hook returns.
func (b *Broker) NewHold() *Hold {
	return &Hold{b: b, arrived: make(chan struct{}), released: make(chan struct{}), done: make(chan struct{})}
}

// Arrived waits for the call and gives it.
func (h *Hold) Arrived() Call {
	h.b.t.Helper()
	await(h.b.t, "the call to hold", h.arrived)
	return h.call
}

// Release lets the call be treated normally, and waits until it has been.
func (h *Hold) Release() {
	h.b.t.Helper()
	h.ReleaseWith(Script{})
}

// ReleaseWith is Release by another script: Drop(), say, to lose the call.
func (h *Hold) ReleaseWith(s Script) {
	h.b.t.Helper()
	h.release.Do(func() {
		h.then = s
		close(h.released)
	})
	await(h.b.t, "the held call to be treated", h.done)
}

// wait gives the script that a call was released with.
func (h *Hold) wait(c Call) Script {
	h.call = c
	close(h.arrived)
	select {
	case <-h.released:
		return h.then
	case <-h.b.closed:
		return Drop()
	}
}
