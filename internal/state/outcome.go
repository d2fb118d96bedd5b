package state

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"osbproxy/internal/osb"
)

// LateWindow is how long a call that got no answer is assumed able to land.
const LateWindow = 10 * time.Minute

// Intent is what a call will have changed if the broker accepts it. It is
// committed first, so that any replica can account for the call after a crash.
type Intent struct {
	Operation  uuid.UUID `json:"operation"`
	Kind       Kind      `json:"kind"`
	Began      time.Time `json:"began"`
	LeaseUntil time.Time `json:"lease_until"`
	// Digest recognizes the same request when it comes again.
	Digest []byte `json:"digest,omitempty"`

	// Apply has the values that the keys sent will have.
	Apply Values `json:"apply,omitzero"`
	// Fields has the plan, context and maintenance info, where they are to change or are in doubt.
	Fields   Values `json:"fields,omitzero"`
	Baseline Values `json:"baseline,omitzero"`
	Withheld Values `json:"withheld,omitzero"`
	Defaults Values `json:"defaults,omitzero"`
	// DoubtAll says that keys not sent can't be trusted afterwards: the plan changes.
	DoubtAll bool `json:"doubt_all,omitzero"`
	// Fresh marks the first provision, and Repeat one for an instance whose values are established.
	Fresh  bool `json:"fresh,omitzero"`
	Repeat bool `json:"repeat,omitzero"`

	// Warnings are repeated in the answers to polls.
	Warnings []string  `json:"warnings,omitempty"`
	ReadBack *ReadBack `json:"read_back,omitzero"`
	Async    *Async    `json:"async,omitzero"`
}

// Result is what a call proves about the broker.
type Result int

// The results of a call.
const (
	// Done: the broker did it.
	Done Result = iota + 1
	// Accepted: the broker is doing it.
	Accepted
	// NoEffect: the broker refused, or the call never left.
	NoEffect
	// InDoubt: the broker may have done some or all of it.
	InDoubt
	// NoAnswer: as InDoubt, and it may yet do so.
	NoAnswer
)

// State returns how the history shows a result.
func (r Result) State() OperationState {
	switch r {
	case Done:
		return Succeeded
	case Accepted:
		return Pending
	case NoEffect:
		return Failed
	default:
		return Uncertain
	}
}

// ResultOf says what an upstream's status proves.
func ResultOf(status int, deleting bool) Result {
	switch {
	case status == http.StatusOK, status == http.StatusCreated && !deleting, status == http.StatusGone && deleting:
		return Done
	case status == http.StatusAccepted:
		return Accepted
	case status == http.StatusGatewayTimeout:
		// A gateway gave up waiting; the broker behind it may still be at work.
		return NoAnswer
	case status >= 400 && status < 500 && status != http.StatusRequestTimeout:
		return NoEffect
	}
	return InDoubt
}

// Outcome is how a call ended.
type Outcome struct {
	Result Result
	Status int
	Reason string
	// Body is the answer, for Done and Accepted.
	Body osb.Object
	// Async and Digest are given for Accepted.
	Async  *Async
	Digest []byte
}

// Begin takes the lease for a call.
func (in *Instance) Begin(it *Intent, op *Operation, lease time.Duration) Change {
	it.Operation, it.Kind, it.Began = op.ID, op.Kind, in.Clock.Now()
	it.LeaseUntil = it.Began.Add(lease)
	op.State, op.Due = Sending, it.LeaseUntil
	in.Call = it
	if it.Fresh {
		in.Placed = true
	}
	return Change{Record: op}
}

// Expired reports whether a call has outlived its lease.
func (in *Instance) Expired() bool {
	return in.Call != nil && !in.Clock.Now().Before(in.Call.LeaseUntil)
}

// Expire accounts for a call whose replica never reported back.
func (in *Instance) Expire() Change {
	return in.Settle(Outcome{Result: NoAnswer, Reason: "No outcome was recorded before the lease ended: the proxy stopped, or lost its database."})
}

// Settle ends the lease and applies the outcome of the call that held it.
func (in *Instance) Settle(o Outcome) Change {
	it := *in.Call
	in.Call = nil
	change := Change{Progress: &Progress{ID: it.Operation, State: o.Result.State(), Status: o.Status, Reason: o.Reason}}
	if o.Result == NoEffect {
		in.Placed = in.Placed && !it.Fresh
		return change
	}
	if it.Kind == Provision {
		in.reconcileRepeat(&it, o, &change)
	}
	switch o.Result {
	case Done:
		in.acknowledge(&it, o)
		in.overtake(&it, &change)
		in.succeed(&it, &change)
	case Accepted:
		in.acknowledge(&it, o)
		in.await(&it, o, &change)
	default:
		in.fail(&it, o.Result == NoAnswer, &change)
		// The broker may have started an operation under a token that it has used before.
		in.Ends = nil
	}
	return change
}

// acknowledge records what holds as soon as the broker takes a request on.
func (in *Instance) acknowledge(it *Intent, o Outcome) {
	in.Placed = in.Placed || o.Status != http.StatusGone
	in.ReadBack = nil
	in.dropEnds("")
	if it.Kind == Update {
		in.Rest = Ready
		in.Note(it)
	}
	for _, name := range [...]string{"dashboard_url", "metadata"} {
		if value := o.Body.Get(name); value != nil {
			in.Shown.Set(name, value)
		}
	}
}

// Note records what an update tells us apart from the keys that it sends.
func (in *Instance) Note(it *Intent) {
	in.Withheld = it.Withheld
	for key, value := range it.Baseline {
		in.Confirm(key, value)
	}
}

// succeed applies an intent that the broker has carried out.
func (in *Instance) succeed(it *Intent, change *Change) {
	if it.Kind == Deprovision {
		in.Knowledge = Knowledge{Rest: Gone, Salt: in.Salt, Fields: Values{FieldPlan: in.PlanID()}}
		change.Erase = true
		return
	}
	in.Rest, in.MaybeGone = Ready, false
	if it.Repeat {
		return
	}
	if it.Kind == Provision {
		// Nothing is left of an earlier attempt with other parameters.
		in.Applied, in.Unconfirmed = nil, nil
		for key := range in.Uncertain {
			in.Uncertain.clear(key, it.Began)
		}
	}
	in.touch(it, time.Time{})
	for key, value := range it.Apply {
		in.Confirm(key, value)
		in.Uncertain.clear(key, it.Began)
	}
	for name, value := range it.Fields {
		in.Fields.Set(name, value)
		in.UncertainFields.clear(name, it.Began)
	}
	if it.ReadBack != nil && change.Progress != nil {
		in.ReadBack, change.Progress.Due = it.ReadBack, in.Clock.Now()
	}
}

// fail applies an intent that the broker may have carried out in whole or in part.
func (in *Instance) fail(it *Intent, mayLand bool, change *Change) {
	// The success of an operation that began before this one says nothing of what this one did.
	until := in.Clock.Now()
	if mayLand {
		until = until.Add(LateWindow)
		if it.Async == nil {
			// An expired lease may be noticed days after the call.
			until = earliest(until, it.LeaseUntil.Add(LateWindow))
		}
	}
	switch {
	case it.Kind == Deprovision:
		in.MaybeGone, change.Retire = in.Rest != Gone, true
		return
	case it.Repeat:
		return
	case it.Kind == Provision:
		in.Assume(it.Apply)
	}
	in.touch(it, until)
	// A 5xx may come after the broker applied the change, so these keys are
	// sent again even if the platform returns to their old values.
	for key := range it.Apply {
		in.Uncertain.raise(key, until)
	}
	for name := range it.Fields {
		in.UncertainFields.raise(name, until)
	}
}

// touch records what follows from an intent whether it succeeded or only may have.
func (in *Instance) touch(it *Intent, until time.Time) {
	in.Updated = in.Updated || it.Kind == Update
	if it.DoubtAll {
		for key := range in.Applied {
			in.Uncertain.raise(key, until)
		}
	}
}
