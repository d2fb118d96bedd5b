package osb

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"
)

// Headers that the specification defines.
const (
	HeaderVersion         = "X-Broker-Api-Version"
	HeaderIdentity        = "X-Broker-Api-Originating-Identity"
	HeaderRequestIdentity = "X-Broker-Api-Request-Identity"
)

// Size limits, in bytes.
const (
	MaxRequest = 1 << 20
	MaxAnswer  = 4 << 20
	MaxCatalog = 32 << 20
	maxID      = 1024
)

// The API versions that calls of our own use: 2.NewestMinor down to 2.OldestMinor.
const (
	NewestMinor = 17
	OldestMinor = 13
)

// CatalogPath is the path of the catalog under a broker's URL.
const CatalogPath = "/v2/catalog"

// Request is a call to a broker. Its methods return edited copies.
type Request struct {
	Method string
	// Path is escaped, and starts at /v2.
	Path     string
	RawQuery string
	Header   http.Header
	Body     []byte
	// Object is the parsed Body of a provision, update or bind.
	Object Object

	InstanceID, BindingID string
	// Caller names the platform credentials that the request came with.
	Caller string
	// ID ties the request to its log lines.
	ID string
}

// InstancePath is the path of an instance, with its ID as one segment.
func InstancePath(id string) string {
	return "/v2/service_instances/" + url.PathEscape(id)
}

// BindingPath is the path of a binding, with each ID as one segment.
func BindingPath(instanceID, id string) string {
	return InstancePath(instanceID) + "/service_bindings/" + url.PathEscape(id)
}

// CheckID refuses an ID that we could not store, or that some server on the
// way would read as a step in the path however it is escaped.
func CheckID(what, id string) error {
	switch {
	case len(id) > maxID:
		return BadRequest("The %s is longer than %d bytes. Use a shorter one.", what, maxID)
	case id == "." || id == "..":
		return BadRequest(`The %s cannot be "." or "..". Use another one.`, what)
	case !utf8.ValidString(id) || strings.ContainsRune(id, 0):
		return BadRequest("The %s must be UTF-8 text without NUL characters.", what)
	}
	return nil
}

// Parse reads the body of a provision, update or bind into Object.
func (r *Request) Parse() error {
	object, err := ParseObject(r.Body)
	if err != nil {
		return BadRequest("The request body cannot be read: %v.", err)
	}
	for _, name := range []string{"parameters", "context"} {
		if object.Get(name) != nil && object.Map(name) == nil {
			return BadRequest(`%s must be a JSON object, such as {"key": "value"}.`, name)
		}
	}
	for _, name := range []string{"service_id", "plan_id", "predecessor_binding_id"} {
		id, ok := object.Get(name).(string)
		if !ok && object.Get(name) != nil {
			return BadRequest("%s must be a string.", name)
		}
		if err := CheckID(name, id); err != nil {
			return err
		}
	}
	r.Object = object
	return CheckID("previous plan_id", object.Text("previous_values", "plan_id"))
}

// Parameters returns the request's parameters: nil where they are absent or null.
func (r *Request) Parameters() map[string]any { return r.Object.Map("parameters") }

// WithObject returns a copy with another body.
func (r *Request) WithObject(o Object) *Request {
	edited := *r
	edited.Object, edited.Body = o, o.Bytes()
	return &edited
}

// WithParameters returns a copy with other parameters, or without the field if there are none.
func (r *Request) WithParameters(parameters map[string]any) *Request {
	if len(parameters) == 0 {
		return r.WithObject(r.Object.Without("parameters"))
	}
	return r.WithObject(r.Object.With("parameters", parameters))
}

// ForBinding returns a copy that addresses another binding of the same instance.
func (r *Request) ForBinding(id string) *Request {
	edited := *r
	edited.BindingID, edited.Path = id, BindingPath(r.InstanceID, id)
	return &edited
}

// Query returns a query parameter. Unlike net/url it keeps one that holds a
// semicolon, which an operation may.
func (r *Request) Query(name string) string {
	for pair := range strings.SplitSeq(r.RawQuery, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			if text, err := url.QueryUnescape(value); err == nil {
				return text
			}
			return value
		}
	}
	return ""
}

// Field returns a string from the body or, where the body lacks it, from the query.
func (r *Request) Field(name string) string {
	if text := r.Object.Text(name); text != "" {
		return text
	}
	return r.Query(name)
}

// AcceptsIncomplete reports whether the caller can take a 202.
func (r *Request) AcceptsIncomplete() bool {
	return strings.EqualFold(r.Query("accepts_incomplete"), "true")
}

// Identity returns the originating identity with its value decoded.
func (r *Request) Identity() string {
	header := r.Header.Get(HeaderIdentity)
	platform, encoded, _ := strings.Cut(header, " ")
	if value, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(value) > 0 {
		return platform + " " + string(value)
	}
	return header
}

// Origin is what our own later calls repeat of the request that caused them,
// since brokers check the version and some authorize by the identity.
type Origin struct {
	Version  string `json:"version,omitempty"`
	Identity string `json:"identity,omitempty"`
}

// Origin returns the request's version and originating identity.
func (r *Request) Origin() Origin {
	return Origin{r.Header.Get(HeaderVersion), r.Header.Get(HeaderIdentity)}
}

// Request makes a call of our own. Query holds names and values in turn; empty values are left out.
func (o Origin) Request(method, path string, query ...string) *Request {
	values := url.Values{}
	for i := 0; i < len(query); i += 2 {
		if query[i+1] != "" {
			values.Set(query[i], query[i+1])
		}
	}
	header := http.Header{"User-Agent": {"osbproxy"}}
	if o.Version != "" {
		header.Set(HeaderVersion, o.Version)
	}
	if o.Identity != "" {
		header.Set(HeaderIdentity, o.Identity)
	}
	// Not every broker reads "+" as a space.
	return &Request{Method: method, Path: path, RawQuery: strings.ReplaceAll(values.Encode(), "+", "%20"), Header: header}
}
