package admin

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

// route is an operation of the specification, about instance "db" and its credential "c".
type route struct {
	method, path string
	query        []string
	needsAdmin   bool
}

func describedRoutes(t *testing.T) (routes []route) {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromFile(filepath.Join(harness.Root(), "api", "openapi.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("{broker}", "default", "{id}", "db", "{credential}", "c")
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			r := route{method: method, path: fill.Replace(path), needsAdmin: strings.HasSuffix(op.Summary, "(admin)")}
			for _, parameter := range op.Parameters {
				r.query = append(r.query, parameter.Value.Name)
			}
			if op.Security == nil {
				routes = append(routes, r)
			}
		}
	}
	if len(routes) == 0 {
		t.Fatal("the specification has no routes")
	}
	return routes
}

func TestEveryRouteGuardsItselfAndNamesBadInput(t *testing.T) {
	t.Parallel()
	b, p := start(t)
	p.Provision("db", `{"size":1}`).Want(201)
	p.Update("db", `{"size":2}`).Want(200)
	routes, mutations := describedRoutes(t), b.Mutations()

	t.Run("no token or a wrong one is 401", func(t *testing.T) {
		for _, r := range append(routes, route{method: "GET", path: "/nothing"}, route{method: "PATCH", path: "/config"}) {
			for _, header := range []string{"", "Bearer", "Bearer wrong", "Bearer " + harness.AdminToken + "x", "Basic " + harness.AdminToken} {
				a := p.Admin(r.method, r.path, "", harness.Header("Authorization", header)).Want(401)
				harness.Holds(t, "the challenge", a.Header.Get("WWW-Authenticate"), "Bearer")
			}
		}
		p.Admin("GET", "/brokers", "", harness.Basic(harness.Username, harness.Password)).Want(401)
		p.Catalog(harness.Bearer(harness.AdminToken)).Want(401)
	})
	t.Run("a viewer reads, and neither reveals nor changes", func(t *testing.T) {
		for _, r := range routes {
			p.Admin(r.method, r.path+"?reveal=true", "", asViewer()).Want(403)
			switch {
			case r.needsAdmin:
				p.Admin(r.method, r.path, "{}", asViewer()).Want(403)
			case r.method == http.MethodGet:
				harness.Holds(t, r.path, p.AdminGet(r.path, asViewer()).Header.Get("Cache-Control"), "no-store")
			case !strings.HasSuffix(r.path, "/route"):
				t.Errorf("%s %s is open to viewers", r.method, r.path)
			}
		}
	})
	t.Run("a route takes the query parameters that are described, and no others", func(t *testing.T) {
		for _, r := range routes {
			detail := p.Admin(r.method, r.path+"?typo=1", "").Want(400).Text("detail")
			harness.Holds(t, r.path, detail, `"typo"`)
			_, list, _ := strings.Cut(strings.TrimSuffix(detail, "."), "It takes: ")
			taken := slices.DeleteFunc(strings.Split(list, ", "), func(name string) bool { return name == "none" })
			if !slices.Equal(slices.Sorted(slices.Values(taken)), slices.Sorted(slices.Values(r.query))) {
				t.Errorf("%s %s takes %q, and is described with %q", r.method, r.path, taken, r.query)
			}
		}
	})
	t.Run("a bad cursor or filter is a 400 that names it", func(t *testing.T) {
		cursor := p.AdminGet(instance("db") + "/operations?limit=1").Text("next")
		bad := map[string][]string{
			"cursor": {"nonsense", "%00", cursor[:len(cursor)-1], "B" + cursor[1:], strings.Repeat("A", 22)},
			"limit":  {"0", "-1", "1001", "ten", "1.5", "1&limit=2"},
			"state":  {"READY", "x"}, "kind": {"x"}, "broker": {"x", "%00"}, "upstream": {"x", "%ff"},
			"drift": {"yes", ""}, "reveal": {"1", ""}, "force": {"yes", ""},
			"q": {"%00", "%ff"}, "plan": {"%00", "%ff"}, "credential_id": {"%00", "%ff"},
		}
		for _, r := range routes {
			for _, name := range r.query {
				if bad[name] == nil {
					t.Errorf("no bad value is tried for %s", name)
				}
				for _, value := range bad[name] {
					path := r.path + "?" + name + "=" + value
					harness.Holds(t, path, p.Admin(r.method, path, "").Want(400).Text("detail"), name+" ")
				}
			}
		}
	})
	t.Run("an unknown broker or instance is 404", func(t *testing.T) {
		for _, r := range routes {
			if strings.Contains(r.path, "/default") {
				harness.Holds(t, r.path, p.Admin(r.method, strings.Replace(r.path, "/default", "/nope", 1), "{}").Want(404).Text("detail"), `"nope"`)
			}
			if strings.Contains(r.path, "/db") && r.method != http.MethodPut {
				p.Admin(r.method, strings.Replace(r.path, "/db", "/nope", 1), "{}").Want(404)
			}
		}
		p.Admin("GET", "/nothing", "").Want(404)
		p.Admin("GET", instance("a\x00b"), "").Want(400)
		p.Admin("GET", instance(strings.Repeat("x", 1025)), "").Want(400)
	})
	t.Run("a body that cannot be used is refused", func(*testing.T) {
		for _, r := range []route{{method: "PUT", path: instance("db")}, {method: "POST", path: instance("db") + "/preview"},
			{method: "PUT", path: credential("db", "c")}, {method: "POST", path: "/brokers/default/route"}} {
			for _, body := range []string{"", "{", "[]", `{"parameters":[]}`, `{"plan_id":"a","plan_id":"b"}`} {
				p.Admin(r.method, r.path, body).Want(400)
			}
		}
		p.Admin("POST", instance("db")+"/preview", `{"parameters":{"a":"`+strings.Repeat("x", 1<<20)+`"}}`).Want(413)
	})
	t.Run("a wrong method is told the right ones", func(t *testing.T) {
		harness.SameJSON(t, p.Admin("PATCH", instance("a/b"), "").Want(405).Header["Allow"], `["GET","PUT","DELETE"]`)
	})
	t.Run("the specification and the probes need no token", func(t *testing.T) {
		want, err := os.ReadFile(filepath.Join(harness.Root(), "api", "openapi.yaml"))
		if got := p.Probe("/api/v1/openapi.yaml").Want(200).Body; err != nil || string(got) != string(want) {
			t.Errorf("the specification served is not api/openapi.yaml (%v)", err)
		}
		p.Probe("/metrics").Want(200)
		for _, path := range []string{"/healthz", "/readyz"} {
			p.Probe(path).Want(200)
			harness.NewPlatform(t, p.AdminURL()).Do("HEAD", path, "").Want(200)
		}
	})
	harness.SameJSON(t, p.AdminGet(instance("db")).JSON("parameters"), `{"size":{"status":"applied"}}`)
	if b.Mutations() != mutations {
		t.Error("a refused request reached the broker")
	}
}

func TestEachRevealAndChangeIsLoggedAtAnyLogLevel(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	// The harness learns the ports from an info line, so this proxy is given one.
	address := freeAddress(t)
	p := harness.NewProxy(t, harness.ProxyOptions{Broker: b, Args: []string{"--log-level", "error", "--admin-listen", address}})
	p.Launch()
	operator := harness.NewPlatform(t, "http://"+address+"/api/v1", harness.Bearer(harness.AdminToken))
	harness.Eventually(t, "the admin port", func() bool {
		_, err := operator.Try.Do("GET", "/config", "")
		return err == nil
	})

	type line struct {
		Role, Method, Path string
		Reveal, Force      bool
		Status             int
	}
	want := map[string]line{}
	call := func(role, method, path, query string) {
		id := role + method + path + query
		token := map[string]string{"admin": harness.AdminToken, "viewer": harness.ViewerToken}[role]
		status := operator.Do(method, path+query, "", harness.Bearer(token), harness.Header("X-Request-Id", id)).Status
		want[id] = line{role, method, "/api/v1" + path, query == "?reveal=true", query == "?force=true", status}
	}
	operator.Do("PUT", instance("db"), `{"service_id":"service-db","plan_id":"plan-small"}`, harness.Header("X-Request-Id", "import")).Want(201)
	want["import"] = line{"admin", "PUT", "/api/v1" + instance("db"), false, false, 201}
	for _, r := range describedRoutes(t) {
		for _, role := range []string{"viewer", "admin"} {
			switch {
			case r.needsAdmin:
				call(role, r.method, r.path, "")
			case slices.Contains(r.query, "reveal"):
				call(role, r.method, r.path, "?reveal=true")
			}
		}
		if !r.needsAdmin {
			operator.Do(r.method, r.path, "")
		}
	}
	call("admin", "DELETE", credential(hostile, hostile), "?force=true")
	p.Stop()

	for text := range strings.Lines(p.Logs()) {
		var got struct {
			line
			Msg, Remote string
			RequestID   string `json:"request_id"`
		}
		if err := json.Unmarshal([]byte(text), &got); err != nil {
			t.Fatalf("%v: %q", err, text)
		}
		if got.Msg == "audit" && (got.line != want[got.RequestID] || got.Remote == "") {
			t.Errorf("logged %s, want %+v", text, want[got.RequestID])
		}
		delete(want, got.RequestID)
	}
	if len(want) > 0 {
		t.Errorf("not logged: %+v", want)
	}
}

func TestOnePortKeepsPlatformsFromTheOperatorsRoutes(t *testing.T) {
	t.Parallel()
	b, address := harness.NewBroker(t, harness.BrokerOptions{}), freeAddress(t)
	p := harness.StartProxy(t, harness.ProxyOptions{
		Broker: b,
		Args:   []string{"--listen", address, "--admin-listen", address},
		Env:    []string{"OSBPROXY_ADMIN_TOKEN=", "OSBPROXY_VIEWER_TOKEN="},
	})
	p.Catalog().Want(200)
	p.Probe("/").Want(404)
	p.Probe("/healthz").Want(200)
	p.Probe("/metrics").Want(401)
	p.Probe("/console/").Want(303)

	// Without a token to match, an empty one opens nothing.
	harness.Holds(t, "the refusal", p.Admin("GET", "/brokers", "", harness.Bearer("")).Want(401).Text("detail"), "--admin-token")
	harness.Holds(t, "the page", string(post(t, p, "/console/sign-in", "token=").Want(401).Body), "--admin-token")
}

func TestWithoutItsDatabaseTheAPIStillShowsBrokers(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	link := harness.NewLink(t, testdb.New(t))
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b, DatabaseURL: link.URL})
	session := signIn(t, p, harness.ViewerToken)
	counted := func() bool { return len(p.Metrics().Select("osbproxy_bindings")) > 0 }
	harness.Eventually(t, "the database's gauges", counted)

	link.Cut()
	if a := p.Admin("GET", "/instances", "").Want(503); a.Header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
	p.AdminGet("/brokers")
	p.Probe("/console/", session).Want(200)
	harness.Holds(t, "the page", string(p.Probe("/console/instances", session).Want(503).Body), "database")
	harness.Eventually(t, "the gauges to be absent rather than wrong", func() bool { return !counted() })
	link.Restore()
	harness.Eventually(t, "the gauges to return", counted)
}

func freeAddress(t *testing.T) string {
	t.Helper()
	port, err := testdb.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return "127.0.0.1:" + strconv.Itoa(port)
}
