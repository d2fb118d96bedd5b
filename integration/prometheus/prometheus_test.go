//go:build extra

package prometheus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func promtool(t *testing.T, stdin []byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testdb.Tool(t, "promtool"), args...)
	cmd.Dir, cmd.Stdin = harness.Root(), bytes.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func TestPromtoolPassesTheRules(t *testing.T) {
	t.Parallel()
	promtool(t, nil, "check", "rules", rulesFile)
	promtool(t, nil, "test", "rules", rulesTestFile)
}

// server is a running Prometheus.
type server struct {
	t   *testing.T
	url string
}

// startPrometheus scrapes the proxies under the labels that Kubernetes would add.
func startPrometheus(t *testing.T, proxies ...*harness.Proxy) server {
	t.Helper()
	var targets []string
	for _, p := range proxies {
		targets = append(targets, strings.TrimPrefix(p.AdminURL(), "http://"))
	}
	dir := t.TempDir()
	config := fmt.Sprintf(`global: {scrape_interval: 2s, evaluation_interval: 2s}
rule_files: [%q]
scrape_configs: [{job_name: osbproxy, static_configs: [{targets: ["%s"], labels: {namespace: test}}]}]
`, filepath.Join(harness.Root(), rulesFile), strings.Join(targets, `", "`))
	port, err := testdb.FreePort()
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprintf("127.0.0.1:%d", port)
	cmd := exec.CommandContext(t.Context(), testdb.Tool(t, "prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	var log bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has killed it
		if t.Failed() {
			t.Logf("Prometheus logged:\n%s", &log)
		}
	})
	s := server{t, "http://" + address}
	harness.Eventually(t, "Prometheus to scrape", func() bool {
		up, _ := s.try("up == 1")
		return len(up) == len(proxies)
	})
	return s
}

type series struct {
	Metric map[string]string
	// Value is the time, then the number as text.
	Value [2]json.RawMessage
}

func (s server) try(query string) ([]series, error) {
	resp, err := http.PostForm(s.url+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var answer struct {
		Error string
		Data  struct{ Result []series }
	}
	if err = json.NewDecoder(resp.Body).Decode(&answer); err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer.Data.Result, err
}

func (s server) query(query string) []series {
	s.t.Helper()
	found, err := s.try(query)
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return slices.DeleteFunc(found, func(r series) bool { return string(r.Value[1]) == `"NaN"` })
}

// unknownNames gives the metrics and labels of a query that no series has.
// Prometheus itself takes those for empty, and says nothing.
func (s server) unknownNames(query string) (unknown []string) {
	var labels []string
	for _, selector := range regexp.MustCompile(`(osbproxy_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(query, -1) {
		found := s.query(selector[1])
		if len(found) == 0 {
			return []string{selector[1]}
		}
		for label := range found[0].Metric {
			labels = append(labels, label)
		}
		for _, label := range matches(`(\w+)\s*(?:=~?|!=|!~)\s*"`, selector[2]) {
			if found[0].Metric[label] == "" {
				unknown = append(unknown, label)
			}
		}
	}
	for _, label := range matches(`(\w+)`, strings.Join(matches(`\b(?:by|on|without|ignoring)\s*\(([^)]*)\)`, query), " ")) {
		if !slices.Contains(labels, label) {
			unknown = append(unknown, label)
		}
	}
	return unknown
}

func (s server) wantKnownNames(what, query string) {
	s.t.Helper()
	if unknown := s.unknownNames(query); len(unknown) > 0 {
		s.t.Errorf("%s names %v, which the proxy does not export: %s", what, unknown, query)
	}
}

// troubled starts three replicas, and gives every alert its cause.
func troubled(t *testing.T) (p, healthy, cutOff *harness.Proxy) {
	t.Helper()
	b := harness.NewBroker(t, harness.BrokerOptions{Retrievable: true, ResetOmitted: true})
	broken := harness.NewBroker(t, harness.BrokerOptions{Catalog: harness.CatalogOf(false,
		harness.PlanJSON("odd", "odd", `{"service_instance":{"create":{"parameters":{"type":"nonsense"}}}}`))})
	down := harness.NewBroker(t, harness.BrokerOptions{})
	down.Down()
	config := fmt.Sprintf("brokers:\n- {name: default, path: /, upstreams: [%s]}\n- {name: broken, upstreams: [%s]}\n- {name: down, upstreams: [%s]}\n- {name: paused, upstreams: [%s]}\n",
		b.Upstream("u"), broken.Upstream("u"), down.Upstream("u"), down.Upstream("u", "paused: true"))
	p = harness.StartProxy(t, harness.ProxyOptions{Config: config})
	exercise(t, p)

	b.Hook(func(c harness.Call) (s harness.Script) {
		if c.Kind == harness.Bind || c.Kind == harness.Unbind {
			s = harness.Reply(500, `{}`)
		}
		return s
	})
	p.Bind("db", "app", `{"alias":"lost"}`).Want(500)
	b.Next(harness.Provision, harness.GoAsync(harness.Async{}))
	p.Provision("slow", "").Want(202)
	harness.Eventually(t, "the read-back", func() bool { return p.Metrics().Sum("osbproxy_conditions", "type=ResetsOmittedKeys") > 0 })
	harness.AdvanceClock(t, p.Options.DatabaseURL, 4*time.Hour)
	p.Reload("brokers: 7").Want(422)

	healthy = harness.StartProxy(t, harness.ProxyOptions{Config: config, DatabaseURL: p.Options.DatabaseURL})
	link := harness.NewLink(t, p.Options.DatabaseURL)
	cutOff = harness.StartProxy(t, harness.ProxyOptions{Config: config, DatabaseURL: link.URL})
	link.Cut()
	return p, healthy, cutOff
}

func TestEveryQueryFindsWhatTheProxyExports(t *testing.T) {
	t.Parallel()
	p, healthy, cutOff := troubled(t)
	promtool(t, p.Probe("/metrics").Want(200).Body, "check", "metrics")
	s := startPrometheus(t, p, cutOff, healthy)

	// A rate needs counters that grow between two scrapes.
	size := 2
	harness.Eventually(t, "counters to grow", func() bool {
		size++
		p.Update("db", fmt.Sprintf(`{"size":%d}`, size)).Want(200)
		p.At("/down").Catalog().Want(503)
		p.At("/paused").Catalog().Want(503)
		time.Sleep(100 * time.Millisecond) // paces the requests
		return len(s.query(`rate(osbproxy_requests_total{code="503"}[1m]) > 0`)) == 2
	})

	for query, want := range map[string]string{`osbproxy_nothing`: "osbproxy_nothing", `osbproxy_bindings{plan=~".*"}`: "plan", `max by (state) (osbproxy_bindings)`: "state"} {
		if got := s.unknownNames(query); !slices.Equal(got, []string{want}) {
			t.Fatalf("the check finds %v in %s, want %s", got, query, want)
		}
	}

	brokerInTrouble := map[string]string{
		"OsbproxyUpstreamDown": "down", "OsbproxyHighErrorRate": "down", "OsbproxyUnusableSchema": "broken",
		"OsbproxyOperationStuck": "default", "OsbproxyOrphanedCredential": "default", "OsbproxyBrokerResetsKeys": "default",
	}
	for _, r := range rules(t) {
		s.wantKnownNames(r.Alert, r.Expr)
		harness.Eventually(t, r.Alert+" to find its one cause", func() bool {
			found := s.query(r.Expr)
			return len(found) == 1 && found[0].Metric["broker"] == brokerInTrouble[r.Alert]
		})
	}
	harness.Eventually(t, "Prometheus to raise every alert", func() bool { return len(s.query("count by (alertname) (ALERTS)")) == len(rules(t)) })

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal([]byte(read(t, "deploy/grafana/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	expand := strings.NewReplacer("$namespace", "test", "$job", "osbproxy", "$broker", ".*", "$__rate_interval", "1m").Replace
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			s.wantKnownNames("a variable", regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(expand(variable.Query), "count by ($2) ($1)"))
		}
	}
	// Several replicas report each of these, and the dashboard must not add them up.
	counts := map[string]string{"Upstreams down": `"1"`, "Instances with drift": `"1"`, "Orphaned credentials": `"1"`, "Unusable schemas": `"1"`}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := expand(target.Expr)
			s.wantKnownNames(panel.Title, query)
			found := s.query(query)
			if len(found) == 0 {
				t.Errorf("%s shows nothing: %s", panel.Title, query)
				continue
			}
			for _, label := range matches(`\{\{(\w+)\}\}`, target.LegendFormat) {
				if found[0].Metric[label] == "" {
					t.Errorf("the legend of %s names %s, which the query drops", panel.Title, label)
				}
			}
			if string(found[0].Value[1]) == counts[panel.Title] {
				delete(counts, panel.Title)
			}
		}
	}
	if len(counts) > 0 {
		t.Errorf("these panels do not show their count: %v", counts)
	}
}
