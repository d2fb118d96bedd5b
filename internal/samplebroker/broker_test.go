package samplebroker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"osbproxy/internal/jsonval"
)

// want makes a call under /v2/service_instances/, checks the answer and gives its body.
func want(t *testing.T, b *Broker, route, parameters string, status int, part string) string {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	body := fmt.Sprintf(`{"service_id":%q,"plan_id":%q,"parameters":%s}`, ServiceID, SmallPlanID, parameters)
	r, w := httptest.NewRequest(method, "/v2/service_instances/"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.SetBasicAuth("user", "pass")
	if b.ServeHTTP(w, r); w.Code != status || !strings.Contains(w.Body.String(), part) {
		t.Fatalf("%s %s: got %d %s, want %d with %q", route, parameters, w.Code, w.Body, status, part)
	}
	return w.Body.String()
}

func TestRealClientReadsTheCatalogOnlyWithThePassword(t *testing.T) {
	server := httptest.NewServer(New("user", "pass"))
	defer server.Close()
	get := func(password string) (*osb.CatalogResponse, error) {
		config := osb.DefaultClientConfiguration()
		config.URL, config.EnableAlphaFeatures = server.URL, true
		config.AuthConfig = &osb.AuthConfig{BasicAuthConfig: &osb.BasicAuthConfig{Username: "user", Password: password}}
		client, err := osb.NewClient(config)
		if err != nil {
			t.Fatal(err)
		}
		return client.GetCatalog()
	}
	if got, err := get("pass"); err != nil || got.Services[0].Name != "postgres" || got.Services[0].Plans[1].Name != "large" {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err := get("wrong")
	if refusal, ok := osb.IsHTTPError(err); !ok || refusal.StatusCode != http.StatusUnauthorized {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestUpdateWithTheFixedKeyIsRefusedEvenUnchanged(t *testing.T) {
	b := New("user", "pass")
	want(t, b, "PUT db", `{"region":"eu","storage_gb":10}`, 201, "")
	want(t, b, "PATCH db", `{"region":"eu","storage_gb":20}`, 400, "region")
	if got := string(jsonval.Encode(b.Last().Parameters)); got != `{"region":"eu","storage_gb":20}` {
		t.Errorf("last received %s", got)
	}
	want(t, b, "GET db", "", 200, `{"region":"eu","storage_gb":10}`)
	want(t, b, "PATCH db", `{"storage_gb":20}`, 200, "")
	want(t, b, "GET db", "", 200, `{"region":"eu","storage_gb":20}`)
}

func TestBadProvisionNamesItsFaultAndMakesNothing(t *testing.T) {
	b := New("user", "pass")
	for parameters, part := range map[string]string{
		`{"region":"moon"}`: "region", `{"storage_gb":9}`: "storage_gb", `{"storage_gb":1025}`: "storage_gb",
		`{"storage_gb":"20"}`: "integer", `{"backups":1}`: "backups", `{"tags":[1]}`: "tags", `{"colour":1}`: "colour",
		`[]`: "must be an object", `{`: "invalid body",
	} {
		want(t, b, "PUT db", parameters, 400, part)
	}
	want(t, b, "GET db", "", 404, "")
}

func TestRepeatedCallsFollowTheSpecification(t *testing.T) {
	b := New("user", "pass")
	want(t, b, "PUT db", "null", 201, "")
	want(t, b, "PUT db", "{}", 200, "")
	want(t, b, "PUT db", `{"backups":true}`, 409, "")
	want(t, b, "GET db/last_operation", "", 200, "succeeded")
	first := want(t, b, "PUT db/service_bindings/a", `{"role":"reader"}`, 201, "reader_")
	want(t, b, "PUT db/service_bindings/a", `{"role":"reader"}`, 200, first)
	want(t, b, "GET db/service_bindings/a", "", 200, strings.TrimSuffix(first, "}"))
	want(t, b, "PUT db/service_bindings/a", `{"role":"writer"}`, 409, "")
	want(t, b, "PUT db/service_bindings/b", `{"alias":"x"}`, 400, "alias")
	want(t, b, "DELETE db", "", 200, "")
	want(t, b, "DELETE db", "", 410, "{}")
	want(t, b, "DELETE db/service_bindings/a", "", 410, "{}")
}

func TestCredentialsAreDistinctAndLimited(t *testing.T) {
	b := New("user", "pass")
	want(t, b, "PUT db", "{}", 201, "")
	answers := map[string]bool{}
	for i := range CredentialQuota {
		answers[want(t, b, fmt.Sprint("PUT db/service_bindings/", i), "{}", 201, "password")] = true
	}
	want(t, b, "PUT db/service_bindings/more", "{}", 400, "quota")
	if len(answers) != CredentialQuota || b.Credentials() != CredentialQuota {
		t.Errorf("%d distinct answers and %d credentials", len(answers), b.Credentials())
	}
	want(t, b, "DELETE db/service_bindings/0", "", 200, "")
	want(t, b, "PUT db/service_bindings/more", "{}", 201, "")
}
