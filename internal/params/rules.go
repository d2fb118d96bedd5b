package params

// Mode says how a check's findings are acted on.
type Mode string

// The modes refuse, forward with a warning, or just forward.
const (
	Strict Mode = "strict"
	Warn   Mode = "warn"
	Ignore Mode = "ignore"
)

// Send says which keys of an update a broker needs.
type Send string

// SendAll adds the request's unchanged updatable keys, and SendMerged every
// other updatable key that the broker holds too.
const (
	SendChanged Send = "changed"
	SendAll     Send = "all"
	SendMerged  Send = "merged"
)

// Rules are the part of a plan's policy that concerns parameters.
type Rules struct {
	Send Send
	// AlwaysSend holds keys, or paths such as data.requestedOperation.
	AlwaysSend             []string
	Convert                bool
	Validation, Undeclared Mode
}

// Validation is what came of validating a request.
type Validation string

// The results that an operation records.
const (
	Passed         Validation = "passed"
	Failed         Validation = "failed"
	Ignored        Validation = "ignored"
	NoSchema       Validation = "no_schema"
	UnusableSchema Validation = "unusable_schema"
)

// Decision is what became of one key of an update.
type Decision string

// The decisions. Reason explains each.
const (
	Unchanged Decision = "unchanged"
	Withheld  Decision = "withheld"
	Changed   Decision = "changed"
	Uncertain Decision = "uncertain"
	Always    Decision = "always"
	Required  Decision = "required"
)

// Forwarded reports whether a key so decided goes to the broker.
func (d Decision) Forwarded() bool {
	return d == Changed || d == Uncertain || d == Always || d == Required
}

// Reason explains the decision to an operator.
func (d Decision) Reason() string {
	switch d {
	case Unchanged:
		return "The broker already holds this value."
	case Withheld:
		return "It differs from what the broker holds, but the plan cannot update it."
	case Changed:
		return "It is new, or differs from what the broker holds."
	case Uncertain:
		return "What the broker holds is in doubt, so it is sent again."
	case Always:
		return "The policy sends it even when unchanged."
	case Required:
		return "It is unchanged, but the update schema does not accept the body without it."
	}
	return ""
}

// validates reports whether there is a schema to validate by.
func (s *Schema) validates() bool { return s.Usable() && !s.keysOnly }

// outcome is the result of validation until a fault is found.
func outcome(s *Schema, mode Mode) Validation {
	switch {
	case s.Unusable() != "":
		return UnusableSchema
	case !s.validates():
		return NoSchema
	case mode == Ignore:
		return Ignored
	}
	return Passed
}

// notices are the warnings about checks that could not be made.
func (w *walker) notices(s *Schema, result Validation) []string {
	switch {
	case s.Unusable() != "":
		return []string{"The plan's schema is unusable, so the parameters were not checked against it: " + s.unusable + "."}
	case w.stopped != "" && result != Failed:
		return []string{"The parameters may not be fully converted or filtered: a value " + w.stopped + "."}
	}
	return nil
}
