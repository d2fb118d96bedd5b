package osb

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// States of an asynchronous operation.
const (
	InProgress = "in progress"
	Succeeded  = "succeeded"
	Failed     = "failed"
)

// Answer is a broker's response, or one of ours.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// Object is the parsed Body, where that is an object.
	Object Object
	// Warnings go out as Warning headers.
	Warnings []string
}

// NewAnswer makes an answer of our own.
func NewAnswer(status int, body Object) *Answer {
	answer := Verbatim(status, body.Bytes())
	answer.Object = body
	return answer
}

// Verbatim makes an answer from JSON that nobody needs to read or edit.
func Verbatim(status int, body []byte) *Answer {
	return &Answer{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

// Replay makes an answer from a body that we stored.
func Replay(status int, body []byte) *Answer {
	object, _ := ReadObject(body) // what isn't an object is replayed as {}
	return NewAnswer(status, object)
}

// Progress makes a last_operation answer of our own.
func Progress(state, description string) *Answer {
	body := Object{}.With("state", state)
	if description != "" {
		body = body.With("description", description)
	}
	return NewAnswer(http.StatusOK, body)
}

// Describe adds notes to the description, which platforms show to their users.
func (a *Answer) Describe(notes []string) *Answer {
	if len(notes) == 0 || a.Status < http.StatusOK || a.Status > http.StatusAccepted {
		return a
	}
	text := "osbproxy: " + strings.Join(notes, " ")
	if own := a.Object.Text("description"); own != "" {
		text = own + " (" + text + ")"
	}
	described := *a
	described.Object = a.Object.With("description", text)
	described.Body = described.Object.Bytes()
	return &described
}

// State returns what a last_operation answer says, or "" if it says nothing
// that can be trusted. A 410 ends only an operation that deletes.
func (a *Answer) State(deleting bool) string {
	if a.Status == http.StatusGone && deleting {
		return Succeeded
	}
	if state := a.Object.Text("state"); a.Status == http.StatusOK && (state == InProgress || state == Succeeded || state == Failed) {
		return state
	}
	return ""
}

// RetryAfter returns how long the broker asks to be left alone, or 0.
func (a *Answer) RetryAfter() time.Duration {
	text := a.Header.Get("Retry-After")
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
