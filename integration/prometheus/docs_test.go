// Package prometheus tests the metrics, the alert rules and the dashboard.
package prometheus

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const rulesFile, rulesTestFile = "deploy/prometheus/rules.yaml", "deploy/prometheus/rules_test.yaml"

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type rule struct{ Alert, Expr string }

func rules(t *testing.T) (all []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	if err := yaml.Unmarshal([]byte(read(t, rulesFile)), &file); err != nil {
		t.Fatal(err)
	}
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("there are no rules")
	}
	return all
}

// matches gives the first group of each match, sorted and once each.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// exercise makes a proxy export every metric that it has.
func exercise(t *testing.T, p *harness.Proxy) {
	t.Helper()
	p.Provision("db", `{"region":"eu","size":1,"backups":true}`).Want(201)
	p.Update("db", `{"region":"us","size":2}`).Want(200)
	harness.Eventually(t, "the database's gauges", func() bool { return len(p.Metrics().Select("osbproxy_bindings")) > 0 })
}

func TestTheManualListsEveryMetricWithItsLabels(t *testing.T) {
	t.Parallel()
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: harness.NewBroker(t, harness.BrokerOptions{})})
	exercise(t, p)
	manual, scrape := read(t, "docs/monitoring.md"), string(p.Probe("/metrics").Want(200).Body)
	exported, listed := matches(`(?m)^# TYPE (osbproxy_\w+)`, scrape), matches("(?m)^\\| `(osbproxy_\\w+)`", manual)
	if !slices.Equal(exported, listed) {
		t.Fatalf("the proxy exports\n%v\nand docs/monitoring.md lists\n%v", exported, listed)
	}
	for _, name := range exported {
		has := matches(`(\w+)="`, strings.Join(matches(`(?m)^`+name+`(?:_count)?\{(.*)\}`, scrape), " "))
		said := matches("`(\\w+)`", matches("(?m)^\\| `"+name+"` \\|([^|]*)", manual)[0])
		if !slices.Equal(has, said) {
			t.Errorf("%s has the labels %v, and docs/monitoring.md says %v", name, has, said)
		}
	}
}

func TestEveryAlertHasARunbookEntryAndAUnitTest(t *testing.T) {
	t.Parallel()
	var alerts []string
	for _, r := range rules(t) {
		alerts = append(alerts, r.Alert)
	}
	slices.Sort(alerts)
	if entries := matches(`(?m)^### (Osbproxy\w+)\n\n\w`, read(t, "docs/monitoring.md")); !slices.Equal(alerts, entries) {
		t.Errorf("the alerts are\n%v\nand docs/monitoring.md has entries for\n%v", alerts, entries)
	}
	if fired := matches(`alertname: (\w+)\s+eval_time: \w+\s+exp_alerts:`, read(t, rulesTestFile)); !slices.Equal(alerts, fired) {
		t.Errorf("the alerts are\n%v\nand the unit tests fire\n%v", alerts, fired)
	}
}
