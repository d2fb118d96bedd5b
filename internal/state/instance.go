package state

import (
	"crypto/rand"
	"time"

	"github.com/google/uuid"

	"osbproxy/internal/osb"
	"osbproxy/internal/params"
)

// InstanceState is where an instance is in its life.
type InstanceState string

// The states of an instance.
const (
	Provisioning   InstanceState = "provisioning"
	Ready          InstanceState = "ready"
	Updating       InstanceState = "updating"
	Deprovisioning InstanceState = "deprovisioning"
	Unknown        InstanceState = "unknown"
	Gone           InstanceState = "gone"
)

// The request fields, other than parameters, that an update can change.
const (
	FieldPlan        = "plan_id"
	FieldContext     = "context"
	FieldMaintenance = "maintenance_info"
)

// Key identifies an instance.
type Key struct {
	Broker int32
	ID     string
}

// Instance is a service instance. One that has no row yet has Version 0.
type Instance struct {
	Key
	// Version changes with every write, and fences a writer that read an older one.
	Version int64
	// Life differs each time the ID is provisioned, and orders lists.
	Life     uuid.UUID
	Upstream int32
	// Placed says that Upstream is fixed, rather than only where the last call was aimed.
	Placed    bool
	ServiceID string
	Clock     Clock
	Knowledge
}

// Knowledge is the sealed part of an instance.
type Knowledge struct {
	// Rest is the state while no operation is under way.
	Rest InstanceState `json:"rest"`
	// Salt keys the digests of bind requests, so that a dump can't be used to test guesses at them.
	Salt []byte `json:"salt,omitempty"`

	// Applied has the last confirmed value of each parameter, unless it is also in Unconfirmed.
	Applied     Values          `json:"applied,omitzero"`
	Unconfirmed map[string]bool `json:"unconfirmed,omitempty"`
	Uncertain   Doubts          `json:"uncertain,omitempty"`
	Withheld    Values          `json:"withheld,omitzero"`
	// Fields has the last confirmed plan, context and maintenance info.
	Fields          Values `json:"fields,omitzero"`
	UncertainFields Doubts `json:"uncertain_fields,omitempty"`
	// Shown has the broker's last dashboard_url and metadata.
	Shown Values `json:"shown,omitzero"`

	// First is the digest of the provision, and Defaults what the operator added to it.
	// An adopted instance has neither.
	First    []byte `json:"first,omitempty"`
	Defaults Values `json:"defaults,omitzero"`
	// Aimed says that a provision was meant for Upstream, whatever came of it.
	Aimed bool `json:"aimed,omitzero"`
	// Updated says that an update may have changed what the provision or import set.
	Updated bool `json:"updated,omitzero"`
	// MaybeGone says that a deprovision is in doubt.
	MaybeGone bool `json:"maybe_gone,omitzero"`

	// Call holds the lease. Pending is the asynchronous operation under way.
	// Both are set when a deprovision or a repeated provision meets such an operation.
	Call     *Intent   `json:"call,omitzero"`
	Pending  *Intent   `json:"pending,omitzero"`
	Ends     []End     `json:"ends,omitempty"`
	ReadBack *ReadBack `json:"read_back,omitzero"`
}

// ReadBack asks for a check that an update left the omitted keys alone.
type ReadBack struct {
	Operation uuid.UUID  `json:"operation"`
	Sent      []string   `json:"sent"`
	Omitted   []string   `json:"omitted"`
	Origin    osb.Origin `json:"origin"`
}

// NewInstance returns an instance that we know nothing of.
func NewInstance(key Key, clock Clock) *Instance {
	in := &Instance{Key: key, Clock: clock}
	in.StartLife()
	return in
}

// StartLife forgets all about an earlier instance of this ID.
func (in *Instance) StartLife() {
	in.Life, in.Placed = in.Clock.NewID(), false
	in.Knowledge = Knowledge{Rest: Unknown, Salt: make([]byte, 16)}
	_, _ = rand.Read(in.Salt) // documented never to fail
}

// State returns the state that operators see.
func (in *Instance) State() InstanceState {
	for _, it := range [...]*Intent{in.Call, in.Pending} {
		switch {
		case it == nil || in.Rest == Gone:
		case it.Kind == Deprovision:
			return Deprovisioning
		case it.Kind == Update:
			return Updating
		case in.Rest != Ready:
			return Provisioning
		}
	}
	return in.Rest
}

// Held reports whether the instance exists, or may, at a fixed upstream.
func (in *Instance) Held() bool { return in.Placed && in.Rest != Gone }

// Deprovisioned reports whether we saw the instance's own upstream delete it.
func (in *Instance) Deprovisioned() bool { return in.Placed && in.Rest == Gone }

// Adopted reports whether we did not see the instance being provisioned.
func (in *Instance) Adopted() bool { return in.First == nil }

// PlanID returns the last confirmed plan, or "".
func (in *Instance) PlanID() string { return osb.Text(in.Fields[FieldPlan]) }

// Listing returns the plan and the platform's name under which the instance is
// listed. During its first provision they are the ones asked for.
func (in *Instance) Listing() (planID, name string) {
	fields := in.Fields
	if in.Call != nil && in.Call.Fresh {
		fields = in.Call.Fields
	}
	return osb.Text(fields[FieldPlan]), osb.Text(fields[FieldContext], "instance_name")
}

// Keys returns what we know of each parameter, as a decision needs it.
func (in *Instance) Keys() map[string]params.Held {
	held := make(map[string]params.Held, len(in.Applied))
	for key := range in.Uncertain {
		held[key] = params.Held{Uncertain: true, Unconfirmed: in.Unconfirmed[key]}
	}
	for key, value := range in.Applied {
		held[key] = params.Held{Value: value, Known: true, Uncertain: in.Uncertain.Has(key), Unconfirmed: in.Unconfirmed[key]}
	}
	return held
}

// Assume takes values that the broker never confirmed as baselines for keys that have none.
func (in *Instance) Assume(values map[string]any) {
	for key, value := range values {
		if _, held := in.Applied[key]; held && !in.Unconfirmed[key] {
			continue
		}
		in.Applied.Set(key, value)
		in.unconfirm(key)
	}
}

func (in *Instance) unconfirm(key string) {
	if in.Unconfirmed == nil {
		in.Unconfirmed = map[string]bool{}
	}
	in.Unconfirmed[key] = true
}

// Confirm records a key's applied value. Any doubt of it stays.
func (in *Instance) Confirm(key string, value any) {
	in.Applied.Set(key, value)
	delete(in.Unconfirmed, key)
}

// Doubt makes a key uncertain until it is next sent. A call that is already under way doesn't count.
func (in *Instance) Doubt(key string) { in.Uncertain.raise(key, in.Clock.Now()) }

// Found records that the instance exists at its upstream.
func (in *Instance) Found() { in.Placed, in.Rest = true, Ready }

// Resync makes everything uncertain and gives up the pending operation.
func (in *Instance) Resync() Change {
	var change Change
	if in.Pending != nil {
		change = in.GiveUp("The operator gave the operation up.")
	}
	for key := range in.Applied {
		in.Doubt(key)
	}
	for name := range in.Fields {
		// A doubt of these would pass for a requested change, and hide a refusal.
		if name != FieldPlan && name != FieldMaintenance {
			in.UncertainFields.raise(name, time.Time{})
		}
	}
	return change
}

// Distrust accounts for a restored backup: anything may have happened since,
// even to an instance that was gone.
func (in *Instance) Distrust() {
	if in.Call != nil {
		in.Settle(Outcome{Result: NoAnswer})
	}
	in.Resync()
	in.Ends, in.ReadBack, in.Updated = nil, nil, true
	if in.Rest == Gone {
		in.Placed = false
		return
	}
	in.UncertainFields.raise(FieldPlan, time.Time{})
}
