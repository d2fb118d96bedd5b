package harness

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// The reference broker's default credentials, and so those of a proxy before it.
const (
	Username = "broker-user"
	Password = "broker-pass-7c1e"
)

// BrokerOptions choose how the reference broker behaves.
type BrokerOptions struct {
	// Catalog defaults to DefaultCatalog(Retrievable).
	Catalog string
	// Username and Password default to the constants. Token is accepted as well, as a bearer token.
	Username, Password, Token string
	// Retrievable serves GET on instances and bindings. A binding made
	// asynchronously can be fetched in any case.
	Retrievable bool
	// Strict refuses an update with a key that the plan's closed update schema does not list.
	Strict bool
	// ResetOmitted makes an update replace all parameters. Otherwise it replaces
	// the top-level keys that it carries.
	ResetOmitted bool
	// SecretOnce leaves the credentials out of all but the first answer for a binding.
	SecretOnce bool
	// TLS serves HTTPS; see Broker.CA. ClientCAs also demands a client certificate.
	TLS       bool
	ClientCAs *x509.CertPool
}

// Broker is a reference upstream. It holds real state, follows the
// specification unless a Script says otherwise, and records every call. It
// checks neither IDs nor values against its catalog.
type Broker struct {
	// URL stays the same through Down and Up. Any path may be put after it.
	URL string

	t       testing.TB
	opts    BrokerOptions
	address string
	closed  chan struct{}

	hookMu sync.Mutex
	hook   func(Call) Script

	mu      watched
	server  *httptest.Server
	up      bool
	calls   []*Call
	byKind  map[Kind][]*Call
	scripts map[Kind][]Script
	catalog string
	schemas map[string]any

	instances  map[string]*instance
	bindings   []*binding // all that were ever made
	bySecret   map[string]*binding
	operations map[target][]*operation // oldest first
}

// NewBroker starts a reference broker.
func NewBroker(t testing.TB, opts BrokerOptions) *Broker {
	t.Helper()
	opts.Username, opts.Password = cmp.Or(opts.Username, Username), cmp.Or(opts.Password, Password)
	b := &Broker{
		t: t, opts: opts, address: freeAddress(t), closed: make(chan struct{}),
		byKind: map[Kind][]*Call{}, scripts: map[Kind][]Script{},
		instances: map[string]*instance{}, bySecret: map[string]*binding{}, operations: map[target][]*operation{},
	}
	b.SetCatalog(cmp.Or(opts.Catalog, DefaultCatalog(opts.Retrievable)))
	b.Up()
	b.URL = b.server.URL
	t.Cleanup(func() {
		close(b.closed)
		b.Down()
	})
	return b
}

// Upstream is this broker as an entry of "upstreams" in a configuration, with
// more members such as "timeout: 1s".
func (b *Broker) Upstream(name string, more ...string) string {
	entry := fmt.Sprintf("{name: %q, url: %q, username: %q, password: %q", name, b.URL, b.opts.Username, b.opts.Password)
	for _, member := range more {
		entry += ", " + member
	}
	return entry + "}"
}

// Config is a configuration that does what --broker-url does, with a policy
// such as "{send: all}" (or "") and more members for the upstream. Lines
// indented by four spaces, such as "plans:", may be appended.
func (b *Broker) Config(policy string, upstream ...string) string {
	return fmt.Sprintf("brokers:\n  - name: default\n    path: /\n    upstreams:\n      - %s\n    policy: %s\n",
		b.Upstream("default", upstream...), cmp.Or(policy, "{}"))
}

// CA is the PEM certificate that a client of a TLS broker must trust.
func (b *Broker) CA() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.server.Certificate().Raw}))
}

// SetCatalog replaces the catalog, which is served byte for byte.
func (b *Broker) SetCatalog(catalog string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catalog, b.schemas = catalog, updateSchemas(catalog)
}

// Down closes every connection and refuses new ones. State and held calls are kept.
func (b *Broker) Down() {
	b.mu.Lock()
	server := b.server
	b.up = false
	b.mu.Unlock()
	// The test server's own Close would wait for held calls.
	_ = server.Config.Close()
	_ = server.Listener.Close()
}

// Up serves again, on the same port.
func (b *Broker) Up() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.up {
		return
	}
	listener, err := net.Listen("tcp", b.address)
	if err != nil {
		b.t.Fatal(err)
	}
	b.up, b.server = true, &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(b.serve)}}
	if !b.opts.TLS {
		b.server.Start()
		return
	}
	// Tests make handshakes fail on purpose.
	b.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if b.opts.ClientCAs != nil {
		b.server.TLS = &tls.Config{ClientCAs: b.opts.ClientCAs, ClientAuth: tls.RequireAndVerifyClientCert}
	}
	b.server.StartTLS()
}

func (b *Broker) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	call := newCall(r, body)
	script := b.receive(call, b.authorized(r))
	hold := script.Hold
	if hold != nil {
		b.mu.Lock()
		call.handled = true
		held := *call
		b.mu.notify()
		b.mu.Unlock()
		script = hold.wait(held)
	}
	time.Sleep(script.Delay)
	answer := b.treat(call, script)
	if hold != nil {
		close(hold.done)
	}
	if script.Drop {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	if answer.retryAfter != "" {
		w.Header().Set("Retry-After", answer.retryAfter)
	}
	maps.Copy(w.Header(), script.Header)
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.encode()) // the caller may have gone
}

func (b *Broker) authorized(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	return username == b.opts.Username && password == b.opts.Password ||
		b.opts.Token != "" && r.Header.Get("Authorization") == "Bearer "+b.opts.Token
}

// receive records a call and finds its script.
func (b *Broker) receive(call *Call, authorized bool) Script {
	b.hookMu.Lock()
	defer b.hookMu.Unlock()
	b.mu.Lock()
	b.calls, b.byKind[call.Kind] = append(b.calls, call), append(b.byKind[call.Kind], call)
	queue := b.scripts[call.Kind]
	if authorized && len(queue) > 0 {
		b.scripts[call.Kind] = queue[1:]
	}
	b.mu.Unlock()
	switch {
	case !authorized:
		return Reply(http.StatusUnauthorized, `{"description":"wrong credentials"}`)
	case len(queue) > 0:
		return queue[0]
	case b.hook != nil:
		return b.hook(*call)
	}
	return Script{}
}

func (b *Broker) treat(call *Call, s Script) (answer reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.Apply || s.Status == 0 && !s.Drop {
		answer = b.apply(*call, s)
	}
	if s.Status != 0 {
		answer = reply{status: s.Status, raw: &s.Body}
	}
	call.handled = true
	b.mu.notify()
	return answer
}
