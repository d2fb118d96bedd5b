// Package adminapi holds the JSON messages of the admin API, for the server
// and its clients alike. api/openapi.yaml describes the same messages.
package adminapi

import (
	"encoding/json"
	"time"

	"osbproxy/internal/config"
	"osbproxy/internal/params"
)

// DefaultLimit and MaxLimit bound the items of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// List is one page, newest first. Next is the cursor of the following page, or "".
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}

// Query selects a page of a list. Each list reads the fields that apply to it.
type Query struct {
	Broker, Upstream, Plan, State, Search string
	Kind, CredentialID                    string
	Drift                                 *bool
	Cursor                                string
	// Limit is 0 for the default.
	Limit  int
	Reveal bool
}

// Problem is an error, as in RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Faults says why a configuration was refused.
	Faults []config.Fault `json:"faults,omitempty"`
}

// Condition is something about a broker that an operator should know.
type Condition struct {
	Type     string    `json:"type"`
	Status   string    `json:"status"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	Since    time.Time `json:"since"`
	Upstream string    `json:"upstream,omitempty"`
}

// Broker is one URL on the proxy, as this replica sees it.
type Broker struct {
	Name       string      `json:"name"`
	Path       string      `json:"path"`
	Ready      bool        `json:"ready"`
	Upstreams  []Upstream  `json:"upstreams"`
	Conditions []Condition `json:"conditions"`
	Plans      []Plan      `json:"plans"`
}

// Upstream is a real broker.
type Upstream struct {
	Name             string      `json:"name"`
	Ready            bool        `json:"ready"`
	Paused           bool        `json:"paused"`
	Adopts           bool        `json:"adopts"`
	CatalogFetchedAt time.Time   `json:"catalog_fetched_at,omitzero"`
	Conditions       []Condition `json:"conditions"`
}

// Plan is a plan as the first upstream that has it describes it.
type Plan struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	ServiceID   string   `json:"service_id"`
	ServiceName string   `json:"service_name"`
	Upstreams   []string `json:"upstreams"`
	Delisted    bool     `json:"delisted"`
	// AllUpdatable says that no schema limits what an update may carry.
	AllUpdatable bool              `json:"all_updatable"`
	Updatable    []string          `json:"updatable"`
	Fixed        []string          `json:"fixed"`
	Policy       config.PolicyView `json:"policy"`
}

// Instance is what we hold of a service instance.
type Instance struct {
	Broker     string               `json:"broker"`
	ID         string               `json:"id"`
	Name       string               `json:"name,omitempty"`
	Upstream   string               `json:"upstream"`
	ServiceID  string               `json:"service_id"`
	PlanID     string               `json:"plan_id"`
	PlanName   string               `json:"plan_name,omitempty"`
	State      string               `json:"state"`
	Adopted    bool                 `json:"adopted"`
	Drift      bool                 `json:"drift"`
	Parameters map[string]Parameter `json:"parameters"`
	Withheld   map[string]Withheld  `json:"withheld"`
	CreatedAt  time.Time            `json:"created_at"`
}

// Parameter is one key of an instance. Value, the last confirmed one, and
// Pending, the one under way, are there only on reveal.
type Parameter struct {
	Status  string          `json:"status"`
	Value   json.RawMessage `json:"value,omitempty"`
	Pending json.RawMessage `json:"pending,omitempty"`
}

// Withheld is a value that the platform asked for and the broker never got. Value is there only on reveal.
type Withheld struct {
	Value json.RawMessage `json:"value,omitempty"`
}

// Verdict is what became, or would become, of a request's parameters.
type Verdict struct {
	Decisions  map[string]params.Decision `json:"decisions"`
	Validation params.Validation          `json:"validation,omitempty"`
	Warnings   []string                   `json:"warnings"`
	// Errors says why the request was refused, or under observe would have been.
	Errors []string `json:"errors"`
	// Forwarded is there only on reveal.
	Forwarded json.RawMessage `json:"forwarded,omitempty"`
}

// Operation is an entry in an instance's history.
type Operation struct {
	ID           string `json:"id"`
	Kind         string `json:"kind"`
	State        string `json:"state"`
	PlanID       string `json:"plan_id,omitempty"`
	BindingID    string `json:"binding_id,omitempty"`
	CredentialID string `json:"credential_id,omitempty"`
	// Observed says that the request went as it was, and that the verdict is what enforce would have done.
	Observed bool `json:"observed"`
	Verdict
	// Requested is there only on reveal.
	Requested           json.RawMessage `json:"requested,omitempty"`
	UpstreamStatus      int             `json:"upstream_status,omitempty"`
	Reason              string          `json:"reason,omitempty"`
	Caller              string          `json:"caller"`
	OriginatingIdentity string          `json:"originating_identity,omitempty"`
	RequestIdentity     string          `json:"request_identity"`
	StartedAt           time.Time       `json:"started_at"`
	EndedAt             time.Time       `json:"ended_at,omitzero"`
}

// Credential is a shared credential, never with its secret.
type Credential struct {
	Broker     string `json:"broker"`
	InstanceID string `json:"instance_id"`
	ID         string `json:"id"`
	Name       string `json:"name"`
	Scope      string `json:"scope,omitempty"`
	State      string `json:"state"`
	Bindings   int    `json:"bindings"`
	// Imported says that the operator named it, and Pinned that only the operator may revoke it.
	Imported  bool      `json:"imported"`
	Pinned    bool      `json:"pinned"`
	CreatedAt time.Time `json:"created_at"`
}

// Binding is a platform's binding on a shared credential.
type Binding struct {
	ID           string    `json:"id"`
	CredentialID string    `json:"credential_id"`
	CreatedAt    time.Time `json:"created_at"`
}

// Report counts the decisions of a broker's newest updates.
type Report struct {
	Updates int `json:"updates"`
	// Since is when the oldest update that was counted began.
	Since time.Time    `json:"since,omitzero"`
	Plans []PlanReport `json:"plans"`
}

// PlanReport is one plan's part of a Report. Refusals includes those that observe only noted.
type PlanReport struct {
	PlanID   string               `json:"plan_id"`
	PlanName string               `json:"plan_name,omitempty"`
	Updates  int                  `json:"updates"`
	Observed int                  `json:"observed"`
	Refusals int                  `json:"refusals"`
	Keys     map[string]KeyReport `json:"keys"`
}

// KeyReport is one key's part of a PlanReport.
type KeyReport struct {
	Decisions map[params.Decision]int `json:"decisions"`
	Refusals  int                     `json:"refusals"`
}

// Route is where a provision would go.
type Route struct {
	// Upstream is "" where there is none, and Error then says why.
	Upstream   string      `json:"upstream"`
	Error      string      `json:"error,omitempty"`
	Candidates []Candidate `json:"candidates"`
}

// Candidate says why an upstream won or lost.
type Candidate struct {
	Upstream string `json:"upstream"`
	Selected bool   `json:"selected"`
	Reason   string `json:"reason"`
}

// Config is the configuration that a replica is serving with.
type Config struct {
	Hash     string    `json:"hash"`
	File     string    `json:"file,omitempty"`
	LoadedAt time.Time `json:"loaded_at"`
	// Faults says why the last reload was refused, if it was.
	Faults []config.Fault `json:"faults,omitempty"`
	config.View
}
