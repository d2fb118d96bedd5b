// Package samplebroker is the in-memory service broker of the demo. Like many
// real ones it refuses an update that carries a fixed key, even unchanged, and
// gives out only a few credentials per instance.
package samplebroker

import (
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/xeipuuv/gojsonschema"

	"osbproxy/internal/jsonval"
)

// CredentialQuota is how many bindings an instance can have at once.
const CredentialQuota = 2

const maxBody = 1 << 20

// Broker serves the Open Service Broker API, synchronously, behind basic authentication.
type Broker struct {
	username, password                     string
	mux                                    *http.ServeMux
	createSchema, updateSchema, bindSchema *gojsonschema.Schema

	mu        sync.Mutex
	instances map[string]*instance
	last      Request
	changes   int
}

// Request is a request for a change, as it arrived.
type Request struct {
	Method, Path string
	Body         []byte
	// Parameters is nil if the body had none.
	Parameters map[string]any
}

// call is a request whose body has been read. Its parameters are never nil.
type call struct {
	instanceID, bindingID string
	serviceID, planID     string
	parameters            map[string]any
}

type object = map[string]any

// handler gives a status and a body. It runs under the broker's lock.
type handler func(call) (int, object)

// New makes a broker that holds nothing.
func New(username, password string) *Broker {
	b := &Broker{
		username: username, password: password, mux: http.NewServeMux(), instances: map[string]*instance{},
		createSchema: mustCompile(createSchema), updateSchema: mustCompile(updateSchema), bindSchema: mustCompile(bindSchema),
	}
	const instance = " /v2/service_instances/{instance}"
	const binding = instance + "/service_bindings/{binding}"
	b.mux.HandleFunc("GET /v2/catalog", func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, []byte(catalog)) })
	b.handle("PUT"+instance, b.provision)
	b.handle("PATCH"+instance, b.update)
	b.handle("GET"+instance, b.getInstance)
	b.handle("DELETE"+instance, b.deprovision)
	b.handle("GET"+instance+"/last_operation", b.poll)
	b.handle("PUT"+binding, b.bind)
	b.handle("GET"+binding, b.getBinding)
	b.handle("DELETE"+binding, b.unbind)
	b.handle("GET"+binding+"/last_operation", b.poll)
	b.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writeError(w, http.StatusNotFound, "no such route") })
	return b
}

// ServeHTTP answers one OSB request.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	username, password, _ := r.BasicAuth()
	if subtle.ConstantTimeCompare([]byte(username), []byte(b.username))&subtle.ConstantTimeCompare([]byte(password), []byte(b.password)) != 1 {
		w.Header().Set("WWW-Authenticate", `Basic realm="sample broker"`)
		writeError(w, http.StatusUnauthorized, "wrong user name or password")
		return
	}
	b.mux.ServeHTTP(w, r)
}

// Last gives the latest authenticated PUT, PATCH or DELETE, accepted or not.
func (b *Broker) Last() Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last
}

// Changes counts the requests that Last has given, or could have.
func (b *Broker) Changes() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changes
}

// Credentials is the number of bindings held, over all instances.
func (b *Broker) Credentials() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, i := range b.instances {
		n += len(i.bindings)
	}
	return n
}

func (b *Broker) handle(pattern string, h handler) {
	b.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			writeError(w, http.StatusBadRequest, "the body is cut short or larger than 1 MiB")
			return
		}
		status, answer := b.dispatch(h, r, body)
		write(w, status, answer)
	})
}

func (b *Broker) dispatch(h handler, r *http.Request, body []byte) (int, []byte) {
	c := call{instanceID: r.PathValue("instance"), bindingID: r.PathValue("binding")}
	var err error
	if r.Method == http.MethodPut || r.Method == http.MethodPatch {
		err = c.read(body)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		b.changes++
		b.last = Request{Method: r.Method, Path: r.URL.EscapedPath(), Body: body, Parameters: c.parameters}
	}
	if err != nil {
		return http.StatusBadRequest, jsonval.Encode(problem("invalid body: " + err.Error()))
	}
	if c.parameters == nil {
		c.parameters = object{}
	}
	status, answer := h(c)
	return status, jsonval.Encode(answer)
}

func (c *call) read(body []byte) error {
	value, err := jsonval.Parse(body)
	if err != nil {
		return err
	}
	members, ok := value.(object)
	if !ok {
		return jsonval.ErrNotObject
	}
	c.serviceID, _ = members["service_id"].(string)
	c.planID, _ = members["plan_id"].(string)
	if c.parameters, ok = members["parameters"].(object); !ok && members["parameters"] != nil {
		return errors.New("parameters must be an object")
	}
	return nil
}

func problem(description string) object { return object{"description": description} }

func writeError(w http.ResponseWriter, status int, description string) {
	write(w, status, jsonval.Encode(problem(description)))
}

func write(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller may have gone
}
