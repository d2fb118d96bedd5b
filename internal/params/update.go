package params

// Held is what we know of one top-level key at the broker.
type Held struct {
	// Value is the last confirmed value, if Known.
	Value any
	Known bool
	// Uncertain is set where the broker may hold something else.
	Uncertain bool
	// Unconfirmed is set where Value was fetched, and so may be masked, or comes
	// from a provision in doubt. It is never sent and never causes a refusal.
	Unconfirmed bool
}

// Update is all that deciding an update depends on.
type Update struct {
	// Requested is nil or empty for a request without parameters.
	Requested map[string]any
	Held      map[string]Held
	// Withheld is the instance's drift, as Decided.Withheld last gave it.
	Withheld map[string]any
	// Defaults are those that the provision was given.
	Defaults map[string]any
	// Schema is the target plan's update schema, and Create its create schema.
	Schema, Create *Schema
	Rules          Rules
	PlanName       string
	// Adopted is set where we did not see the provision, so baselines may be missing.
	Adopted bool
	// PlanChanged makes every key uncertain, if Schema is usable.
	PlanChanged bool
	// OtherChange is set where the plan or maintenance info differs or is in doubt.
	OtherChange bool
}

// Decided is what becomes of an update.
type Decided struct {
	// Decisions covers every requested key, every key filled in, and every
	// withheld path below a key.
	Decisions map[string]Decision
	// Forward holds the parameters to send, if any.
	Forward map[string]any
	// Rewritten is false only if Forward is exactly what was requested.
	Rewritten bool
	// Converted is the request after conversion alone.
	Converted map[string]any
	// Apply holds each forwarded key's applied value for when the broker
	// accepts, with its fixed members put back.
	Apply map[string]any
	// Baseline holds applied values learnt for keys that are not forwarded.
	Baseline map[string]any
	// Withheld is the instance's whole new drift, by path. A dot or backslash
	// inside a key has a backslash before it.
	Withheld map[string]any
	// Unchanged lists, sorted, the keys left out because the broker holds them.
	Unchanged  []string
	Validation Validation
	Warnings   []string
	// Faults, if any, refuse the update, with Refusal as the description. The
	// fields above still say what would have happened.
	Faults  []string
	Refusal string
	// RefusedKeys are the keys or paths that caused the refusal.
	RefusedKeys []string
}
