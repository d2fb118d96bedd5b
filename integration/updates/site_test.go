// Package updates_test checks, through the built binary, that no change to an
// instance is lost and that no instance gets stuck.
package updates_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20", "rapid.steps": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(harness.Main(m))
}

const (
	// id is the instance that a site's helpers speak of.
	id = "db"
	// standard are the parameters of most provisions, and nothing those of an update without any.
	standard = `{"region":"eu","size":10,"backups":true}`
	nothing  = `null`
)

// scenario is one behaviour, shown on a broker of its own.
type scenario struct {
	name   string
	broker harness.BrokerOptions
	// policy and plans are YAML in flow style, and upstream is one more member of the upstream.
	policy, plans, upstream string
	files                   map[string]string
	run                     func(*site)
}

// config is the scenario's entry under "brokers".
func (c scenario) config(name string, b *harness.Broker) string {
	var more []string
	if c.upstream != "" {
		more = append(more, c.upstream)
	}
	return fmt.Sprintf("  - {name: %s, upstreams: [%s], policy: {%s}, plans: [%s]}\n", name, b.Upstream("up", more...), c.policy, c.plans)
}

// play runs scenarios side by side on one proxy, so none may move its clock or stop it.
func play(t *testing.T, scenarios ...scenario) {
	t.Helper()
	opts := harness.ProxyOptions{Config: "brokers:\n", Files: map[string]string{}}
	brokers := make([]*harness.Broker, len(scenarios))
	for i, c := range scenarios {
		brokers[i] = harness.NewBroker(t, c.broker)
		opts.Config += c.config(fmt.Sprint("b", i), brokers[i])
		for name, content := range c.files {
			opts.Files[name] = content
		}
	}
	p := harness.StartProxy(t, opts)
	for i, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			name := fmt.Sprint("b", i)
			c.run(&site{harness.NewPlatform(t, p.URL()+"/"+name), t, name, brokers[i], p})
		})
	}
}

// alone gives a scenario's broker a proxy of its own.
func alone(t *testing.T, c scenario, opts harness.ProxyOptions) *site {
	t.Helper()
	b := harness.NewBroker(t, c.broker)
	opts.Config, opts.Files = "brokers:\n"+c.config("b", b), c.files
	p := harness.StartProxy(t, opts)
	return &site{p.At("/b"), t, "b", b, p}
}

// site is a platform, with the proxy that it calls and the broker behind that.
type site struct {
	*harness.Platform
	t     *testing.T
	name  string
	b     *harness.Broker
	proxy *harness.Proxy
}

// through gives the same site by way of another replica.
func (s *site) through(p *harness.Proxy) *site { return &site{p.At("/" + s.name), s.t, s.name, s.b, p} }

func (s *site) reconfigure(c scenario) {
	s.t.Helper()
	s.proxy.Reload("brokers:\n" + c.config(s.name, s.b)).Want(200)
}

func (s *site) advance(d time.Duration) {
	s.t.Helper()
	harness.AdvanceClock(s.t, s.proxy.Options.DatabaseURL, d)
}

func (s *site) create(parameters string, opts ...harness.Option) {
	s.t.Helper()
	s.Provision(id, parameters, opts...).Want(201)
}

// forwards makes an update that must succeed, and reach the broker once with just the wanted parameters.
func (s *site) forwards(parameters, want string, opts ...harness.Option) harness.Answer {
	s.t.Helper()
	before := s.b.Count(harness.Update)
	a := s.Update(id, parameters, opts...).Want(200)
	harness.Equal(s.t, "updates that reached the broker", s.b.Count(harness.Update)-before, 1)
	harness.SameJSON(s.t, s.b.Last(harness.Update).Parameters(), want)
	return a
}

// answersItself makes an update that must not reach the broker.
func (s *site) answersItself(status int, parameters string, opts ...harness.Option) harness.Answer {
	s.t.Helper()
	before := s.b.Count(harness.Update)
	a := s.Update(id, parameters, opts...).Want(status)
	harness.Equal(s.t, "updates that reached the broker", s.b.Count(harness.Update)-before, 0)
	return a
}

// meets makes an update that the broker treats by a script.
func (s *site) meets(script harness.Script, status int, parameters string, opts ...harness.Option) harness.Answer {
	s.t.Helper()
	s.b.Next(harness.Update, script)
	return s.Update(id, parameters, opts...).Want(status)
}

// begins starts an asynchronous update, and gives the option that polls for it.
func (s *site) begins(async harness.Async, parameters string, opts ...harness.Option) harness.Option {
	s.t.Helper()
	return harness.Operation(s.meets(harness.GoAsync(async), 202, parameters, opts...).Text("operation"))
}

func (s *site) polls(want string, opts ...harness.Option) harness.Answer {
	s.t.Helper()
	a := s.Poll(id, opts...).Want(200)
	harness.Equal(s.t, "the operation's state", a.Text("state"), want)
	return a
}

// inFlight starts an update, and returns once the broker holds it. The function
// gives the status that the platform got, or 0 for no answer.
func (s *site) inFlight(parameters string, opts ...harness.Option) (*harness.Hold, func() int) {
	s.t.Helper()
	hold, status := s.b.Hold(harness.Update), make(chan int, 1)
	go func() {
		a, _ := s.Try.Update(id, parameters, opts...) // no answer is status 0
		status <- a.Status
	}()
	hold.Arrived()
	return hold, func() int { return <-status }
}

// admin calls a path under this site's broker in the admin API.
func (s *site) admin(status int, method, path, body string) harness.Answer {
	s.t.Helper()
	a, err := s.proxy.TryAdmin(method, "/brokers/"+s.name+path, body)
	if err != nil || a.Status != status {
		s.t.Fatalf("want %d, got %v (%v)", status, a, err)
	}
	return a
}

func (s *site) instance() harness.Answer {
	s.t.Helper()
	return s.admin(200, http.MethodGet, "/instances/"+id+"?reveal=true", "")
}

func (s *site) history() harness.Answer {
	s.t.Helper()
	return s.admin(200, http.MethodGet, "/instances/"+id+"/operations?reveal=true", "")
}

func (s *site) wantState(want string) {
	s.t.Helper()
	harness.Equal(s.t, "the instance's state", s.instance().Text("state"), want)
}

func (s *site) wantKey(key, status, value string) {
	s.t.Helper()
	in := s.instance()
	harness.Equal(s.t, "the status of "+key, in.Text("parameters", key, "status"), status)
	harness.SameJSON(s.t, in.JSON("parameters", key, "value"), value)
}

// wantRecorded checks a member of the newest entry in the history.
func (s *site) wantRecorded(member, want string) {
	s.t.Helper()
	harness.SameJSON(s.t, s.history().JSON("items", "0", member), want)
}

func (s *site) awaitKey(key, status string) {
	s.t.Helper()
	harness.Eventually(s.t, key+" to be "+status, func() bool { return s.instance().Text("parameters", key, "status") == status })
}

func (s *site) brokerHolds(want string) {
	s.t.Helper()
	harness.SameJSON(s.t, s.b.Instance(id).Parameters, want)
}

// condition gives the messages of the broker's conditions of a type.
func (s *site) condition(kind string) (messages string) {
	s.t.Helper()
	for _, c := range s.admin(200, http.MethodGet, "", "").Items("conditions") {
		if harness.At(c, "type") == kind {
			messages += fmt.Sprintln(harness.At(c, "message"))
		}
	}
	return messages
}

// schemas are the options of a broker whose plan "small" has these schemas; "" is none.
func schemas(create, update string) harness.BrokerOptions {
	var members []string
	for action, schema := range map[string]string{"create": create, "update": update} {
		if schema != "" {
			members = append(members, fmt.Sprintf(`%q:{"parameters":%s}`, action, schema))
		}
	}
	plan := harness.PlanJSON(harness.PlanSmall, "small", `{"service_instance":{`+strings.Join(members, ",")+`}}`)
	return harness.BrokerOptions{Catalog: harness.CatalogOf(false, plan, harness.PlanJSON(harness.PlanFree, "free", ""))}
}

func warnings(a harness.Answer) string { return strings.Join(a.Header.Values("Warning"), "\n") }
