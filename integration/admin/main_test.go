// Package admin tests the admin API, and the console as far as no browser is needed.
package admin

import (
	"net/url"
	"os"
	"slices"
	"testing"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// hostile is text that means something to a page, a header, a log, a path or a terminal.
const hostile = "<script>alert(1)</script>\"'&%2F/?#\n\x1b[31m\u202e"

func asViewer() harness.Option { return harness.Bearer(harness.ViewerToken) }

func instance(id string) string { return harness.InstancePath("default", id) }

func start(t *testing.T) (*harness.Broker, *harness.Proxy) {
	t.Helper()
	b := harness.NewBroker(t, harness.BrokerOptions{Retrievable: true})
	return b, harness.StartProxy(t, harness.ProxyOptions{Broker: b})
}

// column gives one member of each item of a list.
func column(a harness.Answer, name string) (values []string) {
	for _, item := range a.Items() {
		value, _ := harness.At(item, name).(string)
		values = append(values, value)
	}
	return values
}

func wantList(t *testing.T, p *harness.Proxy, path, name string, want ...string) {
	t.Helper()
	if got := column(p.AdminGet(path, asViewer()), name); !slices.Equal(got, want) {
		t.Errorf("%s: %s is %q, want %q", path, name, got, want)
	}
}

// wantPages follows a list's cursors, two items at a time.
func wantPages(t *testing.T, p *harness.Proxy, path, name string, want ...string) {
	t.Helper()
	var got []string
	for cursor := ""; len(got) <= len(want); {
		page := p.AdminGet(path, harness.Query("limit", "2"), harness.Query("cursor", cursor))
		if n := len(page.Items()); n != min(2, len(want)-len(got)) || n == 0 {
			t.Fatalf("%s: a page of %d after %q, want in all %q", path, n, got, want)
		}
		got = append(got, column(page, name)...)
		if cursor = page.Text("next"); cursor == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: the pages hold %q, want %q", path, got, want)
	}
}

func credential(instanceID, id string) string {
	return instance(instanceID) + "/credentials/" + url.PathEscape(id)
}
