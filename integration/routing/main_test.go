// Package routing_test checks the built proxy with several brokers and upstreams:
// its configuration, its catalogs, and where each request goes.
package routing_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const inEU = "match: [{path: parameters.region, operator: In, values: [eu]}]"

func newBroker(t *testing.T) *harness.Broker { return harness.NewBroker(t, harness.BrokerOptions{}) }

// broker is an entry of "brokers". Head has its name, and any other members.
func broker(head string, upstreams ...string) string {
	return fmt.Sprintf("  - {name: %s, upstreams: [%s]}\n", head, strings.Join(upstreams, ", "))
}

// sql is a configuration with one broker, "sql", at "/".
func sql(upstreams ...string) string { return "brokers:\n" + broker("sql, path: /", upstreams...) }

func start(t *testing.T, config string) *harness.Proxy {
	t.Helper()
	return harness.StartProxy(t, harness.ProxyOptions{Config: config})
}

// offering is a catalog of plans without schemas, each with its name for an ID.
func offering(retrievable bool, names ...string) string {
	plans := make([]string, len(names))
	for i, name := range names {
		plans[i] = harness.PlanJSON(name, name, "")
	}
	return harness.CatalogOf(retrievable, plans...)
}

// planIDs lists the plans in a catalog's first service.
func planIDs(catalog harness.Answer) string {
	var ids []string
	for _, plan := range catalog.Want(200).Items("services", "0", "plans") {
		ids = append(ids, fmt.Sprint(harness.At(plan, "id")))
	}
	return strings.Join(ids, " ")
}

// conditions gives a broker's conditions as "Type=Status/Reason: message" lines.
func conditions(p *harness.Proxy, name string) (lines string) {
	for _, c := range p.AdminGet("/brokers/" + name).Items("conditions") {
		lines += fmt.Sprintf("%s=%s/%s: %s\n", harness.At(c, "type"), harness.At(c, "status"), harness.At(c, "reason"), harness.At(c, "message"))
	}
	return lines
}

func waitCondition(t *testing.T, p *harness.Proxy, name, part string) {
	t.Helper()
	harness.Eventually(t, "the condition "+part, func() bool { return strings.Contains(conditions(p, name), part) })
}

// takeDown stops an upstream, and returns once the proxy has no connection left to it.
func takeDown(t *testing.T, b *harness.Broker, p *harness.Proxy) {
	t.Helper()
	b.Down()
	harness.Eventually(t, "the upstream to be missed", func() bool {
		p.Catalog()
		return strings.Contains(conditions(p, "sql"), "Ready=False/Unreachable")
	})
}

func wantPause(t *testing.T, answer harness.Answer, parts ...string) {
	t.Helper()
	answer.Want(503).WantDescription(parts...)
	harness.Equal(t, "Retry-After", answer.Header.Get("Retry-After"), "5")
	harness.Lacks(t, "the answer", string(answer.Body), "127.0.0.1")
}
