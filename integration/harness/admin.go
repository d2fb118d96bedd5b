package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
)

const apiPrefix = "/api/v1"

// InstancePath is an instance's path in the admin API. The broker of
// --broker-url and of Broker.Config is named "default".
func InstancePath(broker, id string) string {
	return "/brokers/" + url.PathEscape(broker) + "/instances/" + url.PathEscape(id)
}

// AdminURL is the address of the admin listener, without a path.
func (p *Proxy) AdminURL() string { return p.urls().Admin }

// Admin calls a path under /api/v1 with the admin token; Bearer(ViewerToken)
// makes it a viewer's call. An answer that api/openapi.yaml does not allow ends the test.
func (p *Proxy) Admin(method, path, body string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.TryAdmin(method, path, body, opts...))
}

// AdminGet is Admin for a GET that must succeed.
func (p *Proxy) AdminGet(path string, opts ...Option) Answer {
	p.t.Helper()
	return p.Admin(http.MethodGet, path, "", opts...).Want(http.StatusOK)
}

// TryAdmin is Admin returning an error.
func (p *Proxy) TryAdmin(method, path, body string, opts ...Option) (Answer, error) {
	a, err := newRequest(p.Try.client, []Option{Bearer(AdminToken)}, opts).send(p.t, method, p.AdminURL()+apiPrefix+path, body)
	if err != nil {
		return a, err
	}
	if err := checkDescribed(method, apiPrefix+path, a); err != nil {
		return a, fmt.Errorf("the answer %d %.2000s breaks api/openapi.yaml: %w", a.Status, a.Body, err)
	}
	return a, nil
}

// Probe gets a path of the admin listener outside the API, such as "/readyz", with no token.
func (p *Proxy) Probe(path string, opts ...Option) Answer {
	p.t.Helper()
	return must(newRequest(p.Try.client, opts).send(p.t, http.MethodGet, p.AdminURL()+path, ""))
}

var adminRoutes = sync.OnceValues(func() (routers.Router, error) {
	doc, err := openapi3.NewLoader().LoadFromFile(filepath.Join(Root(), "api", "openapi.yaml"))
	if err != nil {
		return nil, err
	}
	if err := doc.Validate(context.Background()); err != nil {
		return nil, err
	}
	return gorillamux.NewRouter(doc)
})

func checkDescribed(method, path string, a Answer) error {
	router, err := adminRoutes()
	if err != nil {
		return err
	}
	failure := a.Status >= http.StatusBadRequest
	if failure && !strings.HasPrefix(a.Header.Get("Content-Type"), "application/problem+json") {
		return errors.New("an error must be application/problem+json")
	}
	req, err := http.NewRequest(method, path, nil)
	if err != nil {
		return err
	}
	route, params, err := router.FindRoute(req)
	if err != nil {
		// Refusing a route that is not described is right.
		if failure || path == apiPrefix+"/openapi.yaml" {
			return nil
		}
		return err
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route},
		Status:                 a.Status,
		Header:                 a.Header,
		Body:                   io.NopCloser(bytes.NewReader(a.Body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	})
}
