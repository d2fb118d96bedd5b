package state

import (
	"time"

	"github.com/google/uuid"

	"osbproxy/internal/params"
)

// Kind is what an operation asked for.
type Kind string

// The kinds of operation.
const (
	Provision   Kind = "provision"
	Update      Kind = "update"
	Deprovision Kind = "deprovision"
	Bind        Kind = "bind"
	Unbind      Kind = "unbind"
)

// OperationState is how far an operation has come.
type OperationState string

// The states of an operation. Refused is our refusal, and Failed the upstream's.
const (
	Sending   OperationState = "sending"
	Pending   OperationState = "pending"
	Succeeded OperationState = "succeeded"
	Failed    OperationState = "failed"
	Refused   OperationState = "refused"
	Uncertain OperationState = "uncertain"
	Skipped   OperationState = "skipped"
)

// Operation is an entry in an instance's history.
type Operation struct {
	Instance                Key
	Kind                    Kind
	PlanID                  string
	BindingID, CredentialID string
	Progress
	Facts   Facts
	Detail  Detail
	EndedAt time.Time
}

// Progress is the part of an operation that changes.
type Progress struct {
	ID    uuid.UUID
	State OperationState
	// Status is the upstream's, or 0.
	Status int
	// Reason says in our own words why the operation did not succeed.
	Reason string
	// Due is when background work should look at the operation, or the zero time.
	Due time.Time
}

// Open reports whether the operation has yet to end.
func (p Progress) Open() bool { return p.State == Sending || p.State == Pending }

// Facts holds no parameter value, and so outlives the instance.
type Facts struct {
	Decisions  map[string]params.Decision `json:"decisions,omitempty"`
	Validation params.Validation          `json:"validation,omitempty"`
	Warnings   []string                   `json:"warnings,omitempty"`
	// Refusal is why we refused or, if Observed, would have.
	Refusal     string   `json:"refusal,omitempty"`
	RefusedKeys []string `json:"refused_keys,omitempty"`
	Observed    bool     `json:"observed,omitzero"`
	Caller      string   `json:"caller,omitempty"`
	Identity    string   `json:"identity,omitempty"`
	RequestID   string   `json:"request_id,omitempty"`
}

// Detail is the sealed part of an operation, erased with the instance.
type Detail struct {
	Requested Values `json:"requested,omitzero"`
	Forwarded Values `json:"forwarded,omitzero"`
}

// Change is what must be committed together with an instance.
type Change struct {
	// Record is a new entry in the history.
	Record *Operation
	// Progress moves an existing entry on.
	Progress *Progress
	// EndPending ends all entries that wait for the asynchronous operation, before Progress applies.
	EndPending *Progress
	// Erase removes the credentials, the bindings and the values in the history.
	Erase bool
	// Retire stops the instance's credentials from being handed out.
	Retire bool
}
