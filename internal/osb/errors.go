package osb

import (
	"fmt"
	"net/http"
)

// Error is a refusal of ours that a caller may read: its description says
// what to do next, and holds no value and no upstream address.
type Error struct {
	Status int
	// Code is the specification's name for the error, where it has one.
	Code        string
	Description string
}

func (e *Error) Error() string { return e.Description }

// Errorf makes an Error without a code.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Description: fmt.Sprintf(format, args...)}
}

// BadRequest is a lasting refusal. It is a 400 because Kubernetes retries every other status.
func BadRequest(format string, args ...any) *Error {
	return Errorf(http.StatusBadRequest, format, args...)
}

// Unavailable asks the caller to come back with the same request.
func Unavailable(format string, args ...any) *Error {
	return Errorf(http.StatusServiceUnavailable, format, args...)
}

// Cancelled is the answer to a caller that has hung up, for the log and the metrics.
func Cancelled() *Error { return Unavailable("The request was cancelled.") }

// Busy says that another operation is in the way.
func Busy(description string) *Error {
	return &Error{http.StatusUnprocessableEntity, "ConcurrencyError", description}
}

// AsyncRequired says that the answer would be a 202, which the caller can't take.
func AsyncRequired() *Error {
	return &Error{http.StatusUnprocessableEntity, "AsyncRequired", "This operation is asynchronous. Repeat it with accepts_incomplete=true."}
}
