package api

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"osbproxy/broker"
	"osbproxy/internal/osb"
)

// operation is what an OSB route does. Name is its label in logs and metrics.
type operation struct {
	name    string
	hasBody bool
	do      func(*broker.Broker, context.Context, *osb.Request) (*osb.Answer, error)
}

// osbAPI serves the platforms.
type osbAPI struct {
	Options
	// The router only finds the pattern; operations has what goes with each method and pattern.
	router     *chi.Mux
	operations map[[2]string]operation
}

func newOSB(opts Options) http.Handler {
	a := &osbAPI{Options: opts, router: chi.NewRouter(), operations: map[[2]string]operation{}}
	const (
		instance = "/v2/service_instances/{instance}"
		binding  = instance + "/service_bindings/{binding}"
	)
	a.route(http.MethodGet, osb.CatalogPath, operation{"catalog", false, (*broker.Broker).Catalog})
	a.route(http.MethodPut, instance, operation{"provision", true, (*broker.Broker).Provision})
	a.route(http.MethodPatch, instance, operation{"update", true, (*broker.Broker).Update})
	a.route(http.MethodDelete, instance, operation{"deprovision", false, (*broker.Broker).Deprovision})
	a.route(http.MethodGet, instance, operation{"get_instance", false, (*broker.Broker).FetchInstance})
	a.route(http.MethodGet, instance+"/last_operation", operation{"poll_instance", false, (*broker.Broker).Poll})
	a.route(http.MethodPut, binding, operation{"bind", true, (*broker.Broker).Bind})
	a.route(http.MethodDelete, binding, operation{"unbind", false, (*broker.Broker).Unbind})
	a.route(http.MethodGet, binding, operation{"get_binding", false, (*broker.Broker).FetchBinding})
	a.route(http.MethodGet, binding+"/last_operation", operation{"poll_binding", false, (*broker.Broker).PollBinding})
	return a
}

func (a *osbAPI) route(method, pattern string, op operation) {
	a.router.Method(method, pattern, a)
	a.operations[[2]string{method, pattern}] = op
}

func (a *osbAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	req := &osb.Request{Method: r.Method, RawQuery: r.URL.RawQuery, Header: r.Header, ID: requestID(r)}
	var (
		name   string
		op     = operation{name: "unknown"}
		answer *osb.Answer
	)
	b, path, err := a.Service.Match(rawPath(r.URL))
	if err == nil {
		var pathErr error
		name = b.Name()
		op, pathErr = a.find(req, path)
		if req.Caller, err = authenticate(r, b.Platforms()); err == nil {
			if err = pathErr; err == nil {
				answer, err = serve(w, r, b, op, req)
			}
		}
	}

	attrs := append(make([]slog.Attr, 0, 10), slog.String("request_id", req.ID), slog.String("broker", name), slog.String("operation", op.name))
	if err != nil {
		refused := refusal(err, a.Log, req.ID)
		answer = errorAnswer(refused)
		// Our descriptions hold no values; an upstream's may, and are never logged.
		attrs = append(attrs, slog.String("refusal", refused.Description))
	}
	took := time.Since(began)
	a.Metrics.Request(name, op.name, answer.Status, took)
	for _, attr := range [...][2]string{{"instance", req.InstanceID}, {"binding", req.BindingID}, {"caller", req.Caller}} {
		if attr[1] != "" {
			attrs = append(attrs, slog.String(attr[0], attr[1]))
		}
	}
	writeAnswer(w, req, answer)
	// The platform need not wait for the log. This fails only if it has gone.
	_ = http.NewResponseController(w).Flush()
	a.Log.LogAttrs(r.Context(), slog.LevelInfo, "request", append(attrs, slog.Int("status", answer.Status), slog.Float64("seconds", took.Seconds()))...)
}

func serve(w http.ResponseWriter, r *http.Request, b *broker.Broker, op operation, req *osb.Request) (answer *osb.Answer, err error) {
	if err := b.Enter(); err != nil {
		return nil, err
	}
	defer b.Leave()
	if req.Body, err = readBody(w, r); err != nil {
		return nil, err
	}
	for _, name := range [...]string{"service_id", "plan_id"} {
		if err := osb.CheckID(name, req.Query(name)); err != nil {
			return nil, err
		}
	}
	if op.hasBody {
		if err := req.Parse(); err != nil {
			return nil, err
		}
	}
	return op.do(b, r.Context(), req)
}

// find sets the request's path and IDs, and returns its operation. It routes
// on one spelling of the path, so that no other spelling of an OSB route can
// pass for an extension and reach the upstream unrecorded.
func (a *osbAPI) find(req *osb.Request, path string) (operation, error) {
	extension := operation{"extension", false, (*broker.Broker).Extension}
	segments := strings.Split(strings.TrimSuffix(path[1:], "/"), "/")
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		text, err := url.PathUnescape(segment)
		if err != nil || text == "" {
			return extension, osb.BadRequest("The path has an empty or wrongly escaped segment. Check the IDs in it.")
		}
		if err := osb.CheckID("ID in the path", text); err != nil {
			return extension, err
		}
		segments[i], escaped[i] = text, url.PathEscape(text)
	}
	if len(segments) > 2 && segments[1] == "service_instances" {
		req.InstanceID = segments[2]
		if len(segments) > 4 && segments[3] == "service_bindings" {
			req.BindingID = segments[4]
		}
	}

	req.Path = "/" + strings.Join(escaped, "/")
	if op, ok := a.operations[[2]string{req.Method, a.router.Find(chi.NewRouteContext(), req.Method, req.Path)}]; ok {
		return op, nil
	}
	// An extension keeps its own spelling, except in the IDs: servlet containers read "..;" as "..".
	spelt := strings.Split(path[1:], "/")
	if req.InstanceID != "" {
		spelt[2] = escaped[2]
	}
	if req.BindingID != "" {
		spelt[4] = escaped[4]
	}
	path = "/" + strings.Join(spelt, "/")
	if u, err := url.Parse(path); err == nil && u.EscapedPath() == path {
		req.Path = path
	}
	return extension, nil
}
