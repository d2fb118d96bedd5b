//go:build extra

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"osbproxy/integration/harness"
)

// The stub's plans: a schema of 10 keys, one of 100, and one of 64 kB.
const (
	planUsual = "usual"
	planWide  = "wide"
	planHuge  = "huge"
)

// stub is a broker that does as little as it can, and notes the last update of each instance.
type stub struct {
	url     string
	catalog atomic.Pointer[string]
	updates sync.Map
	binds   atomic.Int64
	// While hold is set, updates count themselves in waiting and stay until it is closed.
	hold    atomic.Pointer[chan struct{}]
	waiting atomic.Int64
}

func newStub(b *testing.B) *stub {
	b.Helper()
	s := &stub{}
	huge := 10
	for len(schemaOf(huge+1, "")) <= 64000 {
		huge++
	}
	s.catalog.Store(new(harness.CatalogOf(false, planOf(planUsual, 10, ""), planOf(planWide, 100, ""), planOf(planHuge, huge, ""))))
	server := httptest.NewServer(s)
	b.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func planOf(id string, keys int, title string) string {
	schema := schemaOf(keys, title)
	return harness.PlanJSON(id, id, `{"service_instance":{"create":{"parameters":`+schema+`},"update":{"parameters":`+schema+`}}}`)
}

// schemaOf is a closed schema whose keys are integers and strings in turn.
func schemaOf(keys int, title string) string {
	properties := make([]string, keys)
	for i := range properties {
		rules := `"type":"integer","minimum":0,"maximum":1000000000`
		if i%2 == 1 {
			rules = `"type":"string","maxLength":64,"pattern":"^[a-z0-9-]+$"`
		}
		properties[i] = fmt.Sprintf(`"key%d":{%s,"description":"Setting number %d of the instance."}`, i, rules, i)
	}
	return `{"$schema":"http://json-schema.org/draft-04/schema#","title":"` + title + `","type":"object","additionalProperties":false,"properties":{` + strings.Join(properties, ",") + `}}`
}

func (s *stub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a body cut short fails the check of what arrived
	status, answer := http.StatusOK, `{}`
	switch path := r.URL.Path; {
	case path == "/v2/catalog":
		answer = *s.catalog.Load()
	case strings.HasSuffix(path, "/last_operation"):
		answer = `{"state":"in progress","description":"Resizing."}`
	case strings.Contains(path, "/service_bindings/"):
		s.binds.Add(1)
		status, answer = http.StatusCreated, `{"credentials":{"uri":"postgres://app:0123456789abcdef0123456789abcdef@db.example.com:5432/app"}}`
	case r.Method == http.MethodPut && strings.Contains(path, "/slow-"):
		status, answer = http.StatusAccepted, `{"operation":"resize"}`
	case r.Method == http.MethodPut:
		status = http.StatusCreated
		s.updates.Store(path, body)
	default:
		if hold := s.hold.Load(); hold != nil {
			s.waiting.Add(1)
			<-*hold
		}
		s.updates.Store(path, body)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer) // the caller reports an answer that doesn't arrive
}

// received reports whether the last request for a path held this text, and forgets it.
func (s *stub) received(path, text string) bool {
	body, ok := s.updates.LoadAndDelete(path)
	return ok && bytes.Contains(body.([]byte), []byte(text))
}
