package api

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/config"
	"osbproxy/internal/osb"
)

//go:embed openapi.yaml
var openAPI []byte

// adminAPI serves the operators.
type adminAPI struct{ Options }

func newAdmin(opts Options) *adminAPI { return &adminAPI{opts} }

// routes returns the admin port's handler. With platforms, all other paths go there.
func (a *adminAPI) routes(platforms http.Handler) http.Handler {
	r := a.router(platforms)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// Routing on the escaped path keeps an ID that holds a slash in one piece.
		route := chi.NewRouteContext()
		route.RoutePath = rawPath(req.URL)
		r.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), chi.RouteCtxKey, route)))
	})
}

func (a *adminAPI) router(platforms http.Handler) *chi.Mux {
	const (
		one        = "/api/v1/brokers/{broker}"
		instance   = one + "/instances/{instance}"
		credential = instance + "/credentials/{credential}"
		page       = "limit cursor "
		fleet      = page + "broker upstream plan state drift q "
	)
	r := chi.NewRouter()
	r.Get("/api/v1/brokers", a.handle(viewer, page, a.listBrokers))
	r.Get(one, a.handle(viewer, "", getBroker))
	r.Get(one+"/report", a.handle(viewer, "", getReport))
	r.Post(one+"/route", a.handle(viewer, "", postRoute))
	r.Get("/api/v1/instances", a.handle(viewer, fleet+"reveal", a.listInstances))
	r.Get("/api/v1/credentials", a.handle(viewer, fleet, a.listCredentials))
	r.Get(instance, a.handle(viewer, "reveal", getInstance))
	r.Put(instance, a.handle(admin, "", importInstance))
	r.Delete(instance, a.handle(admin, "", forgetInstance))
	r.Get(instance+"/operations", a.handle(viewer, page+"kind reveal", listOperations))
	r.Post(instance+"/preview", a.handle(admin, "reveal", postPreview))
	r.Post(instance+"/resync", a.handle(admin, "", postResync))
	r.Get(instance+"/credentials", a.handle(viewer, page+"state q", listInstanceCredentials))
	r.Get(instance+"/bindings", a.handle(viewer, page+"credential_id", listBindings))
	r.Put(credential, a.handle(admin, "", nameCredential))
	r.Post(credential+"/retire", a.handle(admin, "", retireCredential))
	r.Delete(credential, a.handle(admin, "force", revokeCredential))
	r.Get("/api/v1/config", a.handle(viewer, "", a.getConfig))
	r.Post("/api/v1/config/reload", a.handle(admin, "", a.postReload))

	r.Get("/api/v1/openapi.yaml", plain("application/yaml", openAPI))
	for _, method := range [...]string{http.MethodGet, http.MethodHead} {
		r.Method(method, "/healthz", plain("text/plain; charset=utf-8", []byte("ok\n")))
		r.MethodFunc(method, "/readyz", a.ready)
	}
	r.Get("/metrics", a.metrics(platforms != nil))
	missingPage := a.mountConsole(r)
	if platforms == nil {
		r.Get("/", redirect(consoleHome))
	}

	wrongMethod := a.refuse(http.StatusMethodNotAllowed, "This route doesn't take that method. The Allow header lists what it takes.")
	r.MethodNotAllowed(func(w http.ResponseWriter, req *http.Request) {
		for _, method := range [...]string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete} {
			if r.Match(chi.NewRouteContext(), method, rawPath(req.URL)) {
				w.Header().Add("Allow", method)
			}
		}
		wrongMethod(w, req)
	})
	notFound := a.refuse(http.StatusNotFound, "There is no such route. /api/v1/openapi.yaml lists the routes.")
	r.NotFound(func(w http.ResponseWriter, req *http.Request) {
		switch path := req.URL.Path; {
		case strings.HasPrefix(path, consoleHome):
			missingPage(w, req)
		case platforms != nil && !strings.HasPrefix(path, "/api/v1/"):
			platforms.ServeHTTP(w, req)
		default:
			notFound(w, req)
		}
	})
	return r
}

// result is an answer of the admin API. Body is JSON, or nil for none.
type result struct {
	status int
	body   []byte
}

func respond[T any](status int, value T, err error) (result, error) {
	if err != nil {
		return result{}, err
	}
	body, err := json.Marshal(value)
	return result{status, append(body, '\n')}, err
}

func ok[T any](value T, err error) (result, error) { return respond(http.StatusOK, value, err) }

func stored[T any](value T, created bool, err error) (result, error) {
	if created {
		return respond(http.StatusCreated, value, err)
	}
	return ok(value, err)
}

// handle wraps a route that needs a role and takes the named query parameters.
func (a *adminAPI) handle(needs role, parameters string, do func(*adminCall) (result, error)) http.HandlerFunc {
	allowed := strings.Fields(parameters)
	return func(w http.ResponseWriter, r *http.Request) {
		id, has := requestID(r), a.roleOf(bearerToken(r))
		c := &adminCall{w: w, r: r, id: id}
		res, err := func() (result, error) {
			if err := a.authorize(has, needs); err != nil {
				return result{}, err
			}
			if err := c.readQuery(allowed); err != nil {
				return result{}, err
			}
			if c.query.Reveal {
				if err := a.authorize(has, admin); err != nil {
					return result{}, err
				}
			}
			if err := c.readPath(a.Service); err != nil {
				return result{}, err
			}
			return do(c)
		}()

		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			res = a.problem(w, err, id)
		}
		if has != nobody && (needs == admin || c.query.Reveal) {
			a.audit(c, has, res.status)
		}
		c.markPrivate()
		send(w, res.status, res.body)
	}
}

// audit logs a reveal, a change or a sign-in, or an attempt at one. It goes
// straight to the handler, so that no --log-level can hide it.
func (a *adminAPI) audit(c *adminCall, has role, status int) {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	line.Add("request_id", c.id, "role", has.String(), "method", c.r.Method, "path", rawPath(c.r.URL),
		"reveal", c.query.Reveal, "force", c.force, "status", status, "remote", c.r.RemoteAddr)
	_ = a.Log.Handler().Handle(c.ctx(), line) // a log that fails has nowhere to say so
}

// problem is the one place where an error becomes an admin answer.
func (a *adminAPI) problem(w http.ResponseWriter, err error, requestID string) result {
	p := adminapi.Problem{Type: "about:blank"}
	if faults, refused := errors.AsType[*config.Faults](err); refused {
		p.Status, p.Detail, p.Faults = http.StatusUnprocessableEntity, "The configuration was refused, and the last good one keeps serving.\n"+faults.Error(), faults.List
	} else {
		e := refusal(err, a.Log, requestID)
		p.Status, p.Detail = e.Status, e.Description
		if e.Code == "ConcurrencyError" {
			p.Status = http.StatusConflict
		}
	}
	p.Title = http.StatusText(p.Status)
	w.Header().Set("Content-Type", "application/problem+json")
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", bearerChallenge)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfter)
	}
	res, _ := respond(p.Status, p, nil) // a Problem always encodes
	return res
}

func (a *adminAPI) refuse(status int, detail string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := a.authorize(a.roleOf(bearerToken(r)), viewer)
		if err == nil || !strings.HasPrefix(r.URL.Path, "/api/") {
			err = osb.Errorf(status, "%s", detail)
		}
		c := &adminCall{w: w, r: r, id: requestID(r)}
		res := a.problem(w, err, c.id)
		c.markPrivate()
		send(w, res.status, res.body)
	}
}
