package forwarding_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"osbproxy/integration/harness"
)

func TestOnlyChangedKeysReachTheBrokerAlsoAcrossARestart(t *testing.T) {
	t.Parallel()
	b, p := start(t, harness.BrokerOptions{Strict: true}, "--log-level", "debug")
	const eu, us = `"region-eu-4f1a"`, `"region-us-9b2c"`
	for _, id := range []string{"before", "after"} {
		p.Provision(id, `{"region":`+eu+`,"size":10}`).Want(201)
	}
	p.Update("before", `{"region":`+eu+`,"size":20}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":20}`)
	p.Restart()
	p.Update("after", `{"region":`+eu+`,"size":20}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":20}`)

	refused := p.Update("after", `{"region":`+us+`,"size":20}`).Want(400).WantDescription("region")
	harness.Lacks(t, "the refusal", string(refused.Body), "region-us")
	harness.Equal(t, "updates at the broker", b.Count(harness.Update), 2)

	p.Provision("free", `{"region":`+eu+`,"size":20}`, harness.Plan(harness.PlanFree)).Want(201)
	p.Update("free", `{"region":`+us+`,"size":20}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"region":`+us+`}`)

	apps := []string{"a", "b", "c"}
	for _, app := range apps {
		secret := p.Bind("after", app, `{"alias":"reports","role":"role-77d0"}`).Want(201).Secret()
		harness.Equal(t, "the secret of "+app, secret, b.Bindings()[0].Secret)
	}
	harness.Equal(t, "binds at the broker", b.Count(harness.Bind), 1)
	secrets := []string{
		"region-eu", "region-us", "role-77d0", b.Bindings()[0].Secret, p.Bind("after", "plain", "").Want(201).Secret(),
		harness.Password, harness.AdminToken, harness.EncryptionKey,
	}
	dump := harness.Dump(t, p.Options.DatabaseURL)
	harness.Holds(t, "the database", dump, "after")
	harness.Lacks(t, "the database", dump, secrets...)
	for i, app := range apps {
		p.Unbind("after", app).Want(200)
		harness.Equal(t, "unbinds at the broker after "+app, b.Count(harness.Unbind), i/2)
	}

	metrics := p.Metrics()
	harness.Equal(t, "refused updates", metrics.Sum("osbproxy_requests_total", "operation=update", "code=400"), 1)
	harness.Equal(t, "timed binds", metrics.Sum("osbproxy_request_duration_seconds_count", "operation=bind"), 4)
	harness.Equal(t, "changed keys", metrics.Sum("osbproxy_parameter_keys_total", "decision=changed"), 2)
	p.Stop()
	harness.Holds(t, "the log", p.Logs(), `"request_id"`, `"instance":"after"`)
	harness.Lacks(t, "the log", p.Logs(), secrets...)
}

func TestRealClientRunsAnAsynchronousLifeCycle(t *testing.T) {
	t.Parallel()
	b, p := start(t, harness.BrokerOptions{})
	client := p.Client()
	catalog, err := client.GetCatalog()
	harness.Must(t, err)
	service, plan := catalog.Services[0].ID, catalog.Services[0].Plans[0].ID
	follow := func(key *osb.OperationKey) {
		t.Helper()
		for _, want := range []osb.LastOperationState{osb.StateInProgress, osb.StateSucceeded} {
			polled, err := client.PollLastOperation(&osb.LastOperationRequest{InstanceID: "db", ServiceID: &service, PlanID: &plan, OperationKey: key})
			harness.Must(t, err)
			harness.Equal(t, "the state", polled.State, want)
			b.FinishAll()
		}
	}
	for _, kind := range []harness.Kind{harness.Provision, harness.Update, harness.Deprovision} {
		b.Next(kind, harness.GoAsync(harness.Async{}))
	}

	made, err := client.ProvisionInstance(&osb.ProvisionRequest{
		InstanceID: "db", ServiceID: service, PlanID: plan, OrganizationGUID: "org", SpaceGUID: "space", AcceptsIncomplete: true,
		Parameters: map[string]any{"region": "eu", "size": 10},
	})
	harness.Must(t, err)
	follow(made.OperationKey)
	update := &osb.UpdateInstanceRequest{InstanceID: "db", ServiceID: service, AcceptsIncomplete: true, Parameters: map[string]any{"region": "eu", "size": 20}}
	updated, err := client.UpdateInstance(update)
	harness.Must(t, err)
	follow(updated.OperationKey)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":20}`)

	update.Parameters["region"] = "us"
	_, err = client.UpdateInstance(update)
	refusal, ok := osb.IsHTTPError(err)
	if !ok || refusal.StatusCode != http.StatusBadRequest || refusal.Description == nil {
		t.Fatalf("the client reads our refusal as %v", err)
	}
	harness.Holds(t, "the refusal", *refusal.Description, "region")

	bound, err := client.Bind(&osb.BindRequest{InstanceID: "db", BindingID: "app", ServiceID: service, PlanID: plan, Parameters: map[string]any{"alias": "a"}})
	harness.Must(t, err)
	harness.Holds(t, "the credentials", fmt.Sprint(bound.Credentials), b.Bindings()[0].Secret)
	_, err = client.Unbind(&osb.UnbindRequest{InstanceID: "db", BindingID: "app", ServiceID: service, PlanID: plan})
	harness.Must(t, err)
	deleted, err := client.DeprovisionInstance(&osb.DeprovisionRequest{InstanceID: "db", ServiceID: service, PlanID: plan, AcceptsIncomplete: true})
	harness.Must(t, err)
	follow(deleted.OperationKey)
	harness.Equal(t, "our state", p.AdminGet(harness.InstancePath("default", "db")).Text("state"), "gone")
}

func TestCatalogsComeBackByteForByteAlsoFromTheDatabase(t *testing.T) {
	t.Parallel()
	catalogs := map[string]string{"own": "{ \"x-first\":1e2,\r\n\t\"services\" : [{\"name\":\"<d\\u00e9j\u00e0>\",\"id\":\"s\",\"metadata\":{\"n\":9007199254740993,\"z\":\"\\u0000\"}," +
		`"plans":[{"id":"p","name":"p","schemas":{"service_instance":{"create":{"parameters":null},"update":{"parameters":{"type":"int"}}}}}]}]}` + "\n"}
	catalogs["marked"] = "\ufeff" + harness.DefaultCatalog(false)
	// Catalogs of real brokers are checked too where they have been put beside the project.
	files, err := filepath.Glob(filepath.Join(harness.Root(), "..", "shared", "catalogs", "*.json"))
	harness.Must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		harness.Must(t, err)
		catalogs[filepath.Base(file)] = string(text)
	}
	config, brokers := "brokers:\n", map[string]*harness.Broker{}
	for name, catalog := range catalogs {
		brokers[name] = harness.NewBroker(t, harness.BrokerOptions{Catalog: catalog})
		config += fmt.Sprintf("  - {name: %s, upstreams: [%s]}\n", name, brokers[name].Upstream("only"))
	}
	p := harness.StartProxy(t, harness.ProxyOptions{Config: config})
	for name, catalog := range catalogs {
		harness.Equal(t, name, string(p.At("/"+name).Catalog().Want(200).Body), catalog)
		if len(p.AdminGet("/brokers/"+name).Items("plans")) == 0 {
			t.Errorf("%s was taken in without plans", name)
		}
		brokers[name].Down()
	}
	harness.Eventually(t, "the catalogs to be stored", func() bool {
		return len(harness.SQL(t, p.Options.DatabaseURL, "SELECT 1 FROM catalogs")) == len(catalogs)
	})
	p.Restart()
	for name, catalog := range catalogs {
		harness.Equal(t, name+", stored", string(p.At("/"+name).Catalog().Want(200).Body), catalog)
	}
}
