package harness

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"testing"
)

// Caller is a Platform that returns an error where a call gets no answer, and
// so may be used from any goroutine.
type Caller struct {
	t        testing.TB
	client   *http.Client
	url      func() string
	defaults []Option
}

// Catalog sends GET /v2/catalog.
func (c *Caller) Catalog(opts ...Option) (Answer, error) {
	return c.Do(http.MethodGet, "/v2/catalog", "", opts...)
}

// Provision sends PUT for an instance.
func (c *Caller) Provision(id, parameters string, opts ...Option) (Answer, error) {
	return c.write(http.MethodPut, instancePath(id), PlanSmall, opts,
		Field("parameters", parameters), Field("organization_guid", `"org"`), Field("space_guid", `"space"`))
}

// Update sends PATCH for an instance, without plan_id unless Plan gives one.
func (c *Caller) Update(id, parameters string, opts ...Option) (Answer, error) {
	return c.write(http.MethodPatch, instancePath(id), "", opts, Field("parameters", parameters))
}

// Deprovision sends DELETE for an instance.
func (c *Caller) Deprovision(id string, opts ...Option) (Answer, error) {
	return c.write(http.MethodDelete, instancePath(id), PlanSmall, opts)
}

// GetInstance sends GET for an instance.
func (c *Caller) GetInstance(id string, opts ...Option) (Answer, error) {
	return c.read(instancePath(id), opts)
}

// Poll sends GET for an instance's last_operation.
func (c *Caller) Poll(id string, opts ...Option) (Answer, error) {
	return c.read(instancePath(id)+"/last_operation", opts)
}

// Bind sends PUT for a binding.
func (c *Caller) Bind(instance, id, parameters string, opts ...Option) (Answer, error) {
	return c.write(http.MethodPut, bindingPath(instance, id), PlanSmall, opts, Field("parameters", parameters))
}

// Unbind sends DELETE for a binding.
func (c *Caller) Unbind(instance, id string, opts ...Option) (Answer, error) {
	return c.write(http.MethodDelete, bindingPath(instance, id), PlanSmall, opts)
}

// GetBinding sends GET for a binding.
func (c *Caller) GetBinding(instance, id string, opts ...Option) (Answer, error) {
	return c.read(bindingPath(instance, id), opts)
}

// PollBinding sends GET for a binding's last_operation.
func (c *Caller) PollBinding(instance, id string, opts ...Option) (Answer, error) {
	return c.read(bindingPath(instance, id)+"/last_operation", opts)
}

// Do sends any request, with path and body as written.
func (c *Caller) Do(method, path, body string, opts ...Option) (Answer, error) {
	return newRequest(c.client, c.defaults, opts).send(c.t, method, c.url()+path, body)
}

func (c *Caller) read(path string, opts []Option) (Answer, error) {
	r := newRequest(c.client, c.defaults, opts)
	for name, id := range map[string]*string{"service_id": r.service, "plan_id": r.plan} {
		if id != nil {
			r.query.Set(name, *id)
		}
	}
	return r.send(c.t, http.MethodGet, c.url()+path, "")
}

func (c *Caller) write(method, path, plan string, opts []Option, fields ...Option) (Answer, error) {
	r := newRequest(c.client, slices.Concat(fields, []Option{Service(ServiceID), Plan(plan)}), c.defaults, opts)
	if !r.sync {
		r.query.Set("accepts_incomplete", cmp.Or(r.query.Get("accepts_incomplete"), "true"))
	}
	for name, id := range map[string]string{"service_id": *r.service, "plan_id": *r.plan} {
		if _, set := r.fields[name]; method == http.MethodDelete && !r.query.Has(name) {
			r.query.Set(name, id)
		} else if !set && id != "" {
			r.fields[name] = quote(id)
		}
	}
	if method == http.MethodDelete {
		return r.send(c.t, method, c.url()+path, "")
	}
	return r.send(c.t, method, c.url()+path, r.encodeBody())
}

func instancePath(id string) string { return "/v2/service_instances/" + url.PathEscape(id) }

func bindingPath(instance, id string) string {
	return instancePath(instance) + "/service_bindings/" + url.PathEscape(id)
}
