package state

import (
	"time"

	"github.com/google/uuid"

	"osbproxy/internal/osb"
)

// CredentialState is where a shared credential is in its life.
type CredentialState string

// The states of a credential. Only a Live one takes new bindings.
const (
	Creating CredentialState = "creating"
	Live     CredentialState = "live"
	Retired  CredentialState = "retired"
	Revoking CredentialState = "revoking"
	Orphaned CredentialState = "orphaned"
)

// Credential is an upstream binding that platform bindings share.
type Credential struct {
	Instance Key
	// ID is the binding's ID at the upstream.
	ID string
	// Version changes with every write, and fences a writer that read an older one.
	Version int64
	Life    uuid.UUID
	State   CredentialState
	// Name is "" for a credential that is shared automatically.
	Name, Scope string
	// Slot is the digest by which binds find the credential. It covers the instance's key.
	Slot []byte
	// Own says that we made the upstream binding; otherwise the operator named it.
	Own bool
	// Pinned says that only the operator may revoke it: its bindings can't be counted.
	Pinned bool
	// Due is when background work should look at it, or the zero time.
	Due time.Time
	Secret
}

// Secret is the sealed part of a credential.
type Secret struct {
	ServiceID  string     `json:"service_id"`
	PlanID     string     `json:"plan_id"`
	Origin     osb.Origin `json:"origin"`
	Parameters Values     `json:"parameters,omitzero"`
	// Answer is what each binding gets.
	Answer  []byte    `json:"answer,omitempty"`
	RenewAt time.Time `json:"renew_at,omitzero"`

	// LeaseUntil is set while a replica is calling the upstream about it.
	LeaseUntil time.Time `json:"lease_until,omitzero"`
	// Async is the bind or unbind that the upstream has accepted.
	Async *Async `json:"async,omitzero"`
	// Maker is the binding whose request made the credential.
	Maker string `json:"maker,omitempty"`
	// Made says that an asynchronous bind has succeeded and the secret is yet to be fetched.
	Made bool `json:"made,omitzero"`
	// Failure is the last_operation answer of an asynchronous unbind that failed.
	Failure []byte `json:"failure,omitempty"`
	// LateUntil is when a bind that got no answer can no longer land.
	LateUntil time.Time `json:"late_until,omitzero"`
	// Attempts counts the failed tries to fetch the secret, or to unbind an orphan.
	Attempts int `json:"attempts,omitzero"`
}

// Lease claims the credential for one call. It falls due when the lease ends, in case the replica dies.
func (c *Credential) Lease(now time.Time, length time.Duration) {
	c.LeaseUntil = now.Add(length)
	c.Due = c.LeaseUntil
}

// Leased reports whether a replica is calling the upstream about the credential.
func (c *Credential) Leased(now time.Time) bool { return now.Before(c.LeaseUntil) }

// Expired reports whether the broker wants the credential replaced by now.
func (c *Credential) Expired(now time.Time) bool {
	return !c.RenewAt.IsZero() && !now.Before(c.RenewAt)
}

// Enter moves the credential to a state, with no call under way, and sets the
// background work that the state needs.
func (c *Credential) Enter(state CredentialState, now time.Time) {
	c.State, c.Due = state, time.Time{}
	c.LeaseUntil, c.Async, c.Made, c.Failure, c.Attempts = time.Time{}, nil, false, nil, 0
	switch state {
	case Live:
		c.Due = c.RenewAt
	case Orphaned:
		c.Due, c.Answer, c.Parameters = now, nil, nil
	}
}

// Await records that the upstream is working on a bind or unbind.
func (c *Credential) Await(a *Async) {
	c.Async, c.LeaseUntil, c.Due = a, time.Time{}, a.NextPoll
}

// Binding is a binding that a platform holds on a shared credential.
type Binding struct {
	Instance Key
	ID       string
	Life     uuid.UUID
	// CredentialID is "" once the binding has ended without its platform having heard.
	CredentialID string
	// Digest recognizes the same bind when it comes again. The owner of a named binding has none.
	Digest []byte
	// End is the last_operation answer that an ended binding gives.
	End []byte
}

// BindView is everything that a request about one binding is decided on, read at one instant.
type BindView struct {
	Instance *Instance
	// Binding is nil where we hold none of that ID.
	Binding *Binding
	// Credentials has the binding's, those with the IDs asked for, and the
	// live and creating ones in the slot asked for.
	Credentials []*Credential
}

// Credential returns the credential with this ID, or nil.
func (v *BindView) Credential(id string) *Credential {
	for _, c := range v.Credentials {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// Bound returns the credential that the binding uses, or nil.
func (v *BindView) Bound() *Credential {
	if v.Binding == nil {
		return nil
	}
	return v.Credential(v.Binding.CredentialID)
}
