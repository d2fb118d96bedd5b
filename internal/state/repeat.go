package state

import (
	"bytes"
	"net/http"
)

// reconcileRepeat works out what the answer to a provision means for an
// instance that we already hold, and leaves in the intent what is still to be applied.
func (in *Instance) reconcileRepeat(it *Intent, o Outcome, change *Change) {
	created := o.Status == http.StatusCreated || o.Result == Accepted
	deleting := in.MaybeGone || in.Pending != nil && in.Pending.Kind == Deprovision
	if created && deleting || in.Rest == Gone {
		// The deprovision that we never saw end did, and this is a new instance.
		if in.Pending != nil {
			change.EndPending = &Progress{State: Uncertain, Reason: "The instance was provisioned again before this operation was seen to end."}
		}
		in.StartLife()
		in.Placed, change.Erase, it.Repeat = true, true, false
	}
	if !it.Repeat {
		in.First, in.Defaults = it.Digest, it.Defaults
		for name, value := range it.Fields {
			in.Fields.Set(name, value)
		}
		return
	}
	if created && in.Rest == Ready && in.Pending == nil {
		// The instance may have been deleted behind our back, and its credentials
		// with it. They are not erased, since some brokers say 201 to a mere repeat.
		change.Retire = true
	}
	if bytes.Equal(it.Digest, in.First) && (o.Status == http.StatusOK || !in.Updated) {
		return
	}
	// The broker may now hold this request's values in place of the later ones.
	another := created && !bytes.Equal(it.Digest, in.First)
	for key, value := range it.Apply {
		if in.Applied.Holds(key, value) {
			continue
		}
		in.Doubt(key)
		if another {
			// It may be a new instance, whose fixed keys the old one's must not refuse.
			in.unconfirm(key)
		}
	}
	if plan := it.Fields[FieldPlan]; !in.Fields.Holds(FieldPlan, plan) {
		in.UncertainFields.raise(FieldPlan, in.Clock.Now())
	}
	for key := range in.Applied {
		if _, sent := it.Apply[key]; !sent {
			in.Doubt(key)
		}
	}
}

// repeats reports whether an intent only asks again for the pending operation.
func (in *Instance) repeats(it *Intent) bool {
	p := in.Pending
	return p != nil && p.Kind == it.Kind && (it.Kind == Deprovision || it.Kind == Provision && bytes.Equal(p.Digest, it.Digest))
}

// overtake ends the pending operation where a later call that the broker
// carried out or accepted has settled or replaced it.
func (in *Instance) overtake(it *Intent, change *Change) {
	p := in.Pending
	switch {
	case p == nil:
		return
	case in.repeats(it):
		in.succeed(p, change)
		change.EndPending = &Progress{State: Succeeded}
	case it.Repeat:
		return
	default:
		in.fail(p, true, change)
		change.EndPending = &Progress{State: Uncertain, Reason: "A later request took this operation's place."}
	}
	in.Pending = nil
}
