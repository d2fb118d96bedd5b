package harness

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Kind is the OSB operation that a call asks for.
type Kind string

// The kinds of call.
const (
	Catalog     Kind = "catalog"
	Provision   Kind = "provision"
	Update      Kind = "update"
	Deprovision Kind = "deprovision"
	GetInstance Kind = "get instance"
	Poll        Kind = "poll"
	Bind        Kind = "bind"
	Unbind      Kind = "unbind"
	GetBinding  Kind = "get binding"
	PollBinding Kind = "poll binding"
	// Other is any other route. Unless scripted it answers 404.
	Other Kind = "other"
)

// Mutates reports whether calls of this kind change a broker's state.
func (k Kind) Mutates() bool {
	return slices.Contains([]Kind{Provision, Update, Deprovision, Bind, Unbind}, k)
}

// Call is a request as the broker received it.
type Call struct {
	Kind              Kind
	Instance, Binding string // unescaped IDs
	Method            string
	Path, RawQuery    string // as they came over the wire
	Query             url.Values
	Header            http.Header
	Body              []byte

	// handled is set once the call has had its effect, or is being held.
	handled bool
}

// JSON gives the value at a path in the body, as Answer.JSON does.
func (c Call) JSON(path ...string) any { return lookup(c.Body, path) }

// Parameters gives the body's parameters. Where there are none it is nil, which
// SameJSON takes for null.
func (c Call) Parameters() map[string]any {
	parameters, _ := c.JSON("parameters").(map[string]any)
	return parameters
}

func newCall(r *http.Request, body []byte) *Call {
	c := &Call{Kind: Other, Method: r.Method, RawQuery: r.URL.RawQuery, Query: r.URL.Query(), Header: r.Header, Body: body}
	c.Path, _, _ = strings.Cut(r.RequestURI, "?")
	_, route, _ := strings.Cut(c.Path, "/v2/")
	steps := strings.Split(route, "/")
	// The server has refused bad escapes already.
	if len(steps) > 1 && steps[0] == "service_instances" {
		c.Instance, _ = url.PathUnescape(steps[1])
		steps[0], steps[1] = "instance", "ID"
	}
	if len(steps) > 3 && steps[2] == "service_bindings" {
		c.Binding, _ = url.PathUnescape(steps[3])
		steps[2], steps[3] = "binding", "ID"
	}
	if kind, ok := kinds[r.Method+" "+strings.Join(steps, "/")]; ok {
		c.Kind = kind
	}
	return c
}

var kinds = map[string]Kind{
	"GET catalog":                               Catalog,
	"PUT instance/ID":                           Provision,
	"PATCH instance/ID":                         Update,
	"DELETE instance/ID":                        Deprovision,
	"GET instance/ID":                           GetInstance,
	"GET instance/ID/last_operation":            Poll,
	"PUT instance/ID/binding/ID":                Bind,
	"DELETE instance/ID/binding/ID":             Unbind,
	"GET instance/ID/binding/ID":                GetBinding,
	"GET instance/ID/binding/ID/last_operation": PollBinding,
}

// Calls gives the calls received so far, in order: all, or those of the given kinds.
func (b *Broker) Calls(kinds ...Kind) (calls []Call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.calls {
		if len(kinds) == 0 || slices.Contains(kinds, c.Kind) {
			calls = append(calls, *c)
		}
	}
	return calls
}

// Count is the number of calls of the given kinds received so far.
func (b *Broker) Count(kinds ...Kind) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(kinds) == 0 {
		return len(b.calls)
	}
	for _, kind := range kinds {
		n += len(b.byKind[kind])
	}
	return n
}

// Mutations is the number of calls so far that asked for a change.
func (b *Broker) Mutations() int { return b.Count(Provision, Update, Deprovision, Bind, Unbind) }

// Last gives the latest call of a kind, and ends the test if there is none.
func (b *Broker) Last(kind Kind) Call {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := b.byKind[kind]
	if len(calls) == 0 {
		b.t.Fatalf("the broker has received no %s", kind)
	}
	return *calls[len(calls)-1]
}

// WaitCall gives the nth call of a kind, counting from 1, once it has had its
// effect or is being held. Its answer may still be on the way.
func (b *Broker) WaitCall(kind Kind, n int) (call Call) {
	b.t.Helper()
	if !b.mu.until(func() bool {
		if calls := b.byKind[kind]; len(calls) >= n {
			call = *calls[n-1]
		}
		return call.handled
	}) {
		b.t.Fatalf("gave up waiting for %s number %d; the broker has received %d", kind, n, b.Count(kind))
	}
	return call
}
