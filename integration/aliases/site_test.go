// Package aliases_test follows shared credentials through their whole life, in the built binary.
package aliases_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

// TestMain seeds the model test. The same flags on the command line still win.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "5"), flag.Set("rapid.checks", "15"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(harness.Main(m))
}

const (
	reports    = `{"alias":"reports"}`
	lateWindow = 10 * time.Minute
)

// site is a proxy before a broker. Its cases have an instance each, and so don't meet.
type site struct {
	t      *testing.T
	broker *harness.Broker
	proxy  *harness.Proxy

	mu        sync.Mutex
	instances int
	scripts   map[scripted][]harness.Script
}

type scripted struct {
	instance string
	kind     harness.Kind
	// own is set for calls that the proxy makes by itself.
	own bool
}

// newSite starts a site. Plans are lines for the configuration's "plans".
func newSite(t *testing.T, opts harness.BrokerOptions, plans ...string) *site {
	s := &site{t: t, broker: harness.NewBroker(t, opts), scripts: map[scripted][]harness.Script{}}
	s.broker.Hook(func(c harness.Call) (script harness.Script) {
		s.mu.Lock()
		defer s.mu.Unlock()
		key := scripted{c.Instance, c.Kind, c.Header.Get("User-Agent") == "osbproxy"}
		if queue := s.scripts[key]; len(queue) > 0 {
			script, s.scripts[key] = queue[0], queue[1:]
		}
		return script
	})
	config := s.broker.Config("")
	if len(plans) > 0 {
		config += "    plans:\n      - " + strings.Join(plans, "\n      - ") + "\n"
	}
	s.proxy = harness.StartProxy(t, harness.ProxyOptions{Config: config})
	return s
}

func (s *site) advance(d time.Duration) { harness.AdvanceClock(s.t, s.proxy.Options.DatabaseURL, d) }

// run runs a case on a new instance, beside the site's other cases. The options apply to its every request.
func (s *site) run(name string, test func(*testing.T, *instance), opts ...harness.Option) {
	s.t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, s.provision(t, opts...))
	})
}

// instance is a service instance as one test sees it.
type instance struct {
	*site
	t  *testing.T
	id string
	// opts apply to every request.
	opts []harness.Option
}

// unknown gives an instance that neither the proxy nor the broker has yet.
func (s *site) unknown(t *testing.T, opts ...harness.Option) *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances++
	return &instance{site: s, t: t, id: fmt.Sprint("db-", s.instances), opts: opts}
}

func (s *site) provision(t *testing.T, opts ...harness.Option) *instance {
	in := s.unknown(t, opts...)
	in.platform().Provision(in.id, "").Want(201)
	return in
}

func (in *instance) platform() *harness.Platform {
	return harness.NewPlatform(in.t, in.proxy.URL(), in.opts...)
}

func (in *instance) bind(id, parameters string, opts ...harness.Option) harness.Answer {
	in.t.Helper()
	return in.platform().Bind(in.id, id, parameters, opts...)
}

func (in *instance) rotate(id, predecessor string) harness.Answer {
	in.t.Helper()
	return in.bind(id, "", harness.Body(`{"predecessor_binding_id":`+strconv.Quote(predecessor)+`}`))
}

func (in *instance) unbind(id string) harness.Answer {
	in.t.Helper()
	return in.platform().Unbind(in.id, id)
}

func (in *instance) get(id string, opts ...harness.Option) harness.Answer {
	in.t.Helper()
	return in.platform().GetBinding(in.id, id, opts...)
}

func (in *instance) poll(id string, opts ...harness.Option) harness.Answer {
	in.t.Helper()
	return in.platform().PollBinding(in.id, id, opts...)
}

// await polls until the binding's operation ends, which it must in the state given.
func (in *instance) await(id, state string, opts ...harness.Option) (answer harness.Answer) {
	in.t.Helper()
	harness.Eventually(in.t, "the operation to end", func() bool {
		answer = in.poll(id, opts...).Want(200)
		return answer.Text("state") != "in progress"
	})
	harness.Equal(in.t, "the operation's end", answer.Text("state"), state)
	return answer
}

// later sends a request in the background, and returns what waits for its answer: status 0 if there is none.
func later(call func() (harness.Answer, error)) func() harness.Answer {
	done := make(chan harness.Answer, 1)
	go func() {
		answer, _ := call()
		done <- answer
	}()
	return func() harness.Answer { return <-done }
}

func (in *instance) bindLater(id string, opts ...harness.Option) func() harness.Answer {
	p := in.platform()
	return later(func() (harness.Answer, error) { return p.Try.Bind(in.id, id, reports, opts...) })
}

func (in *instance) unbindLater(id string) func() harness.Answer {
	p := in.platform()
	return later(func() (harness.Answer, error) { return p.Try.Unbind(in.id, id) })
}

// next scripts the coming calls of a kind that the proxy forwards.
func (in *instance) next(kind harness.Kind, scripts ...harness.Script) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.scripts[scripted{in.id, kind, false}] = scripts
}

// nextOwn scripts the coming calls of a kind that the proxy makes by itself.
func (in *instance) nextOwn(kind harness.Kind, scripts ...harness.Script) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.scripts[scripted{in.id, kind, true}] = scripts
}

func (in *instance) hold(kind harness.Kind) *harness.Hold {
	hold := in.broker.NewHold()
	in.next(kind, harness.Script{Hold: hold})
	return hold
}

func (in *instance) calls(kind harness.Kind) []harness.Call {
	return slices.DeleteFunc(in.broker.Calls(kind), func(c harness.Call) bool { return c.Instance != in.id })
}

func (in *instance) last(kind harness.Kind) harness.Call {
	in.t.Helper()
	calls := in.calls(kind)
	if len(calls) == 0 {
		in.t.Fatalf("the broker has received no %s", kind)
	}
	return calls[len(calls)-1]
}

func (in *instance) wantCalls(kind harness.Kind, n int) {
	in.t.Helper()
	harness.Equal(in.t, fmt.Sprintf("the number of %s calls upstream", kind), len(in.calls(kind)), n)
}

// finish ends the operation that the last call of a kind began.
func (in *instance) finish(kind harness.Kind, outcome harness.Outcome) {
	in.t.Helper()
	in.broker.FinishBinding(in.id, in.last(kind).Binding, outcome)
}

// wantLive checks that the broker holds exactly these secrets.
func (in *instance) wantLive(secrets ...string) {
	in.t.Helper()
	var live []string
	for _, b := range in.broker.LiveBindings(in.id) {
		live = append(live, b.Secret)
	}
	if slices.Sort(live); !slices.Equal(live, slices.Sorted(slices.Values(secrets))) {
		in.t.Errorf("the broker holds the secrets %q, want %q", live, secrets)
	}
}

// admin calls a path under the instance in the admin API.
func (in *instance) admin(method, path, body string, status int) harness.Answer {
	in.t.Helper()
	answer, err := in.proxy.TryAdmin(method, harness.InstancePath("default", in.id)+path, body)
	if err != nil || answer.Status != status {
		in.t.Fatalf("%v (%v), want status %d", answer, err, status)
	}
	return answer
}

func credentialPath(id string) string { return "/credentials/" + url.PathEscape(id) }

// name makes a binding at the broker alone, names it "reports", and gives its secret.
func (in *instance) name(id string) string {
	in.t.Helper()
	secret := in.broker.SeedBinding(in.id, id)
	in.admin(http.MethodPut, credentialPath(id), fmt.Sprintf(`{"name":"reports","response":{"credentials":{"password":%q}}}`, secret), 201)
	return secret
}

// credentials lists the instance's credentials, oldest first, as "live:2 retired:1" with their counts of bindings.
func (in *instance) credentials() string {
	in.t.Helper()
	var all []string
	for _, c := range slices.Backward(in.admin(http.MethodGet, "/credentials", "", 200).Items()) {
		all = append(all, fmt.Sprint(harness.At(c, "state"), ":", harness.At(c, "bindings")))
	}
	return strings.Join(all, " ")
}

func (in *instance) wantCredentials(want string) {
	in.t.Helper()
	harness.Equal(in.t, "the credentials", in.credentials(), want)
}

func (in *instance) awaitCredentials(want string) {
	in.t.Helper()
	harness.Eventually(in.t, fmt.Sprintf("the credentials to be %q", want), func() bool { return in.credentials() == want })
}

// awaitUnbinds waits until the broker has had n unbinds and holds no credential.
func (in *instance) awaitUnbinds(n int) {
	in.t.Helper()
	harness.Eventually(in.t, "the orphan to be unbound", func() bool {
		return len(in.calls(harness.Unbind)) >= n && len(in.broker.LiveBindings(in.id)) == 0
	})
}

func keyID(answer harness.Answer) string { return answer.Text("metadata", "keyID") }
