package state

import (
	"slices"
	"time"

	"osbproxy/internal/osb"
)

const (
	// We ask after an operation once nobody has for as long as it has run,
	// within these bounds. So a platform that polls is soon left to it.
	minQuiet = 5 * time.Second
	maxQuiet = 2 * time.Minute
	// keptTokens bounds the operation tokens and ends that an instance remembers.
	keptTokens = 4
)

// Async is an operation that a broker has accepted and not yet ended.
type Async struct {
	// Tokens has the broker's `operation` for it, newest last: a repeat may get another.
	Tokens []string `json:"tokens"`
	// Answer is the body of the 202.
	Answer   []byte     `json:"answer"`
	Origin   osb.Origin `json:"origin"`
	Began    time.Time  `json:"began"`
	Deadline time.Time  `json:"deadline"`
	// NextPoll is when we ask, unless the platform does first.
	NextPoll time.Time `json:"next_poll"`
	// AskingUntil is set while a poll of ours may be carrying the only copy of the end.
	AskingUntil time.Time `json:"asking_until,omitzero"`
	// Disowned says that the broker's last word was that it knows no such operation.
	Disowned bool `json:"disowned,omitzero"`
}

// NewAsync starts following the operation that a 202 announces.
func NewAsync(answer *osb.Answer, origin osb.Origin, now time.Time, limit time.Duration) *Async {
	a := &Async{Tokens: []string{answer.Object.Text("operation")}, Answer: answer.Body, Origin: origin, Began: now, Deadline: now.Add(limit)}
	a.Postpone(now, answer.RetryAfter())
	return a
}

// Token returns the operation to poll with.
func (a *Async) Token() string { return a.Tokens[len(a.Tokens)-1] }

// Postpone puts our next poll off after somebody has polled. It reports
// whether that is worth a write, so that a quick poller causes few.
func (a *Async) Postpone(now time.Time, retryAfter time.Duration) bool {
	quiet := min(max(now.Sub(a.Began), minQuiet), maxQuiet)
	needed := earliest(now.Add(max(quiet/2, retryAfter)), a.Deadline)
	if !a.NextPoll.Before(needed) {
		return false
	}
	a.NextPoll = earliest(now.Add(max(quiet, retryAfter+retryAfter/4)), a.Deadline)
	return true
}

// End is how an operation ended, kept because some brokers tell it only once.
type End struct {
	Token    string   `json:"token"`
	Status   int      `json:"status"`
	Body     []byte   `json:"body"`
	Warnings []string `json:"warnings,omitempty"`
}

// await makes an accepted call the pending operation.
func (in *Instance) await(it *Intent, o Outcome, change *Change) {
	token := o.Async.Token()
	in.dropEnds(token)
	if in.repeats(it) {
		a := in.Pending.Async
		a.Tokens = keepLast(append(slices.DeleteFunc(a.Tokens, func(t string) bool { return t == token }), token))
		return
	}
	if in.Pending != nil && it.Repeat {
		// The 202 speaks of the operation already under way, whose end will close this entry too.
		return
	}
	in.overtake(it, change)
	it.Async = o.Async
	if it.Kind == Update {
		it.Digest = o.Digest
	}
	in.Pending, change.Progress.Due = it, o.Async.NextPoll
}

// Finish applies a last_operation answer that says that the pending operation has ended.
func (in *Instance) Finish(answer *osb.Answer) Change {
	it := in.Pending
	in.Pending = nil
	change := Change{EndPending: &Progress{State: Succeeded}}
	if answer.State(it.Kind == Deprovision) == osb.Failed {
		in.fail(it, false, &change)
		change.EndPending = &Progress{State: Failed, Reason: "The upstream reported that the operation failed."}
	} else {
		// A deprovision that ends wipes the instance, but a repeat of it may hold the lease.
		call := in.Call
		change.Progress = &Progress{ID: it.Operation, State: Succeeded}
		in.succeed(it, &change)
		in.Call = call
	}
	in.Ends = keepLast(append(in.Ends, End{it.Async.Token(), answer.Status, answer.Body, it.Warnings}))
	return change
}

// GiveUp stops waiting for the pending operation.
func (in *Instance) GiveUp(reason string) Change {
	change := Change{EndPending: &Progress{State: Uncertain, Reason: reason}}
	in.fail(in.Pending, false, &change)
	in.Pending = nil
	return change
}

// Vanish records that the poll of a deprovision in doubt found the instance gone.
func (in *Instance) Vanish() Change {
	var change Change
	in.succeed(&Intent{Kind: Deprovision}, &change)
	return change
}

// Reschedule returns the change that moves background work to the next poll.
func (in *Instance) Reschedule() Change {
	return Change{Progress: &Progress{ID: in.Pending.Operation, State: Pending, Due: in.Pending.Async.NextPoll}}
}

// Awaits reports whether a poll with this token asks about the pending operation.
func (in *Instance) Awaits(token string) bool {
	return in.Pending != nil && in.Pending.Async.Token() == token
}

// MayAwait reports whether a poll with this token could as well be about an
// older operation: it names none, or an attempt that a repeat has since renamed.
func (in *Instance) MayAwait(token string) bool {
	return in.Pending != nil && (token == "" || slices.Contains(in.Pending.Async.Tokens, token))
}

// Ended returns the recorded end of the operation with this token, or nil.
func (in *Instance) Ended(token string) *End {
	for i := range in.Ends {
		if in.Ends[i].Token == token {
			return &in.Ends[i]
		}
	}
	return nil
}

// dropEnds forgets ends that a poll with this token no longer asks about.
func (in *Instance) dropEnds(token string) {
	in.Ends = slices.DeleteFunc(in.Ends, func(e End) bool { return e.Token == token })
}

func keepLast[T any](list []T) []T { return list[max(len(list)-keptTokens, 0):] }
