package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func schemas(create, update string) string {
	return `{"service_instance":{"create":{"parameters":` + create + `},"update":{"parameters":` + update + `}}}`
}

func oddCatalog() string {
	return harness.CatalogOf(false,
		harness.PlanJSON("p1", "rds", schemas(`{"properties":{"region":{},"size":{}}}`, `{"properties":{"size":{},"reboot":{}}}`)),
		harness.PlanJSON("p2", "broken", schemas(`{"type":"text"}`, `null`)))
}

func TestCheckFetchesAsTheProxyWould(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Catalog: oddCatalog(), TLS: true, Token: "token-5d1"})
	b.Next(harness.Catalog, harness.Reply(412, `{}`), harness.Reply(412, `{}`))
	config := fmt.Sprintf("brokers:\n  - name: sql\n    upstreams: [{name: eu, url: %q, token: token-5d1, ca_file: %q}]\n", b.URL, file(t, b.CA()))
	tmp := t.TempDir()
	run(t, []string{"TMPDIR=" + tmp}, 0, "check", "--config", file(t, config)).says(
		"sql/eu: 2 plans db/rds updatable: reboot, size fixed: region candidates for always_send: reboot",
		"unusable create schema:", "no faults, 1 warning")
	if got := b.Last(harness.Catalog).Header.Get("X-Broker-API-Version"); got != "2.15" {
		t.Errorf("after two refusals it asked for version %s", got)
	}
	wantEmpty(t, tmp)

	config += "    plans: [{service: db, plan: rds, policy: {always_send: [reboot]}}, {service: db, plan: broken, updatable: [size]}, {service: typo, updatable: [a]}]\n"
	r := run(t, nil, 0, "check", "--config", file(t, config), "--catalog", file(t, asWindows(oddCatalog())), "-o", "json").says(`settings for \"typo\"`)
	harness.SameJSON(t, r.json("catalogs", "0", "plans", "0", "always_send_candidates"), `[]`)
	harness.SameJSON(t, r.json("catalogs", "0", "plans", "1", "updatable"), `["size"]`)
	run(t, nil, 0, "check", "--config", file(t, config), "--offline")
	if n := b.Count(harness.Catalog); n != 3 {
		t.Errorf("the catalog was asked for %d times, not 3", n)
	}
}

func TestCheckGoesThroughAnHTTPProxy(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(strings.Replace(oddCatalog(), `"rds"`, `"rds", "free": "yes"`, 1)))
	}))
	defer proxy.Close()
	run(t, nil, 0, "check", "--config", file(t, b.Config("", "proxy_url: "+proxy.URL))).says("db/rds", "a real client cannot read it")
}

func TestCheckNamesEveryFault(t *testing.T) {
	t.Parallel()
	good, down, slow := harness.NewBroker(t, harness.BrokerOptions{}), harness.NewBroker(t, harness.BrokerOptions{}), harness.NewBroker(t, harness.BrokerOptions{})
	down.Next(harness.Catalog, harness.Drop())
	slow.Hold(harness.Catalog)
	config := "brokers:\n"
	for _, upstream := range [][2]string{{"good", good.Upstream("u")}, {"down", down.Upstream("u")}, {"slow", slow.Upstream("u", "timeout: 1s")}} {
		config += fmt.Sprintf("  - {name: %s, upstreams: [%s]}\n", upstream[0], upstream[1])
	}
	run(t, nil, 1, "check", "--config", file(t, config)).says("good/u: 3 plans", "2 faults", "upstream down/u gave no catalog", "upstream slow/u gave no catalog")
	run(t, nil, 1, "check", "--broker-url", good.URL, "--broker-username", "u", "--broker-password", "hunter2").says("refused the credentials").hides("hunter2")
	run(t, nil, 1, "check", "--config", file(t, good.Config("{sned: all}", `match: [{path: "context.[]", operator: Exists}]`))).says("2 faults", "sned", "context.[]")
	run(t, nil, 1, "check", "--catalog", file(t, "{\n\"services\": [],\n}")).says("line 3 is not JSON")
	run(t, nil, 2, "check").says("nothing to check")
}

func TestCheckRefusesToStrandInstances(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Config: b.Config("")})
	p.Provision("db", "").Want(201)
	run(t, p.Env(), 0, "check", "--offline", "--config", file(t, b.Config(""))).says("the database")
	run(t, p.Env(), 1, "check", "--offline", "--config", file(t, "brokers: [{name: other, upstreams: ["+b.Upstream("u")+"]}]")).says(`"default" has 1 instance`)
}

func TestCheckReadsPublishedCatalogs(t *testing.T) {
	t.Parallel()
	published, _ := filepath.Glob(filepath.Join(harness.Root(), "..", "shared", "catalogs", "*.json"))
	for _, path := range append(published, file(t, oddCatalog())) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		b := harness.NewBroker(t, harness.BrokerOptions{Catalog: string(text)})
		if r := run(t, nil, 0, "check", "--config", file(t, b.Config("")), "-o", "json"); r.json("catalogs", "0", "plans", "0") == nil {
			t.Errorf("%s shows no plan", path)
		}
	}
}
