package harness

import (
	"slices"
	"testing"

	osb "github.com/pmorie/go-open-service-broker-client/v2"
)

// Platform calls a broker URL over plain HTTP. A call that gets no answer ends
// the test; Try has the same methods, returning errors.
//
// Parameters are JSON text, sent byte for byte; "" leaves them out. IDs are
// escaped. Unless options say otherwise a call has the reference broker's
// credentials and API version 2.17, and one that changes something also has
// ServiceID, PlanSmall and accepts_incomplete=true.
type Platform struct {
	Try *Caller
	t   testing.TB
}

// NewPlatform calls any broker URL. The options apply to every call.
func NewPlatform(t testing.TB, url string, opts ...Option) *Platform {
	return newPlatform(t, func() string { return url }).At("", opts...)
}

func newPlatform(t testing.TB, url func() string) *Platform {
	defaults := []Option{Basic(Username, Password), Header("X-Broker-API-Version", "2.17")}
	return &Platform{t: t, Try: &Caller{t: t, client: newClient(t), url: url, defaults: defaults}}
}

// At gives a platform for the broker under a path such as "/sql", or "" for the
// same broker. The options apply to its every call.
func (p *Platform) At(path string, opts ...Option) *Platform {
	c := *p.Try
	c.url = func() string { return p.Try.url() + path }
	c.defaults = slices.Concat(c.defaults, opts)
	return &Platform{t: p.t, Try: &c}
}

// URL is what a platform would register. A proxy's changes when it restarts.
func (p *Platform) URL() string { return p.Try.url() }

// Client gives a real OSB client for the current URL, with the reference
// broker's credentials.
func (p *Platform) Client() osb.Client {
	p.t.Helper()
	config := osb.DefaultClientConfiguration()
	config.URL, config.EnableAlphaFeatures = p.URL(), true
	config.AuthConfig = &osb.AuthConfig{BasicAuthConfig: &osb.BasicAuthConfig{Username: Username, Password: Password}}
	client, err := osb.NewClient(config)
	if err != nil {
		p.t.Fatal(err)
	}
	return client
}

// Catalog sends GET /v2/catalog.
func (p *Platform) Catalog(opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Catalog(opts...))
}

// Provision sends PUT for an instance.
func (p *Platform) Provision(id, parameters string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Provision(id, parameters, opts...))
}

// Update sends PATCH for an instance, without plan_id unless Plan gives one.
func (p *Platform) Update(id, parameters string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Update(id, parameters, opts...))
}

// Deprovision sends DELETE for an instance.
func (p *Platform) Deprovision(id string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Deprovision(id, opts...))
}

// GetInstance sends GET for an instance.
func (p *Platform) GetInstance(id string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.GetInstance(id, opts...))
}

// Poll sends GET for an instance's last_operation.
func (p *Platform) Poll(id string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Poll(id, opts...))
}

// Bind sends PUT for a binding.
func (p *Platform) Bind(instance, id, parameters string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Bind(instance, id, parameters, opts...))
}

// Unbind sends DELETE for a binding.
func (p *Platform) Unbind(instance, id string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Unbind(instance, id, opts...))
}

// GetBinding sends GET for a binding.
func (p *Platform) GetBinding(instance, id string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.GetBinding(instance, id, opts...))
}

// PollBinding sends GET for a binding's last_operation.
func (p *Platform) PollBinding(instance, id string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.PollBinding(instance, id, opts...))
}

// Do sends any request, with path and body as written.
func (p *Platform) Do(method, path, body string, opts ...Option) Answer {
	p.t.Helper()
	return must(p.Try.Do(method, path, body, opts...))
}
