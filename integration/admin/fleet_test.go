package admin

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func TestTheFleetIsListedFilteredAndPaged(t *testing.T) {
	t.Parallel()
	eu, rest := harness.NewBroker(t, harness.BrokerOptions{}), harness.NewBroker(t, harness.BrokerOptions{})
	config := fmt.Sprintf(`brokers:
  - name: default
    path: /
    upstreams: [%s, %s]
    plans:
      - {service: db, plan: large, policy: {send: all}}
      - {service: db, plan: missing, policy: {send: all}}
  - {name: second, upstreams: [%s], policy: {mode: observe}}
  - {name: third, upstreams: [%s]}
`, eu.Upstream("eu", "match: [{path: parameters.region, operator: In, values: [eu]}]"), rest.Upstream("rest"),
		rest.Upstream("rest"), rest.Upstream("idle", "paused: true"))
	p := harness.StartProxy(t, harness.ProxyOptions{Config: config})
	second := p.At("/second")

	p.Provision("a", `{"region":"eu","size":1}`, harness.Field("context", `{"instance_name":"Orders"}`)).Want(201)
	p.Provision("b", `{"region":"us","size":1}`, harness.Plan(harness.PlanLarge)).Want(201)
	p.Provision("100%_gone", `{"region":"us"}`).Want(201)
	second.Provision("watched", `{"region":"us","size":1}`).Want(201)
	eu.Next(harness.Provision, harness.GoAsync(harness.Async{}))
	p.Provision("slow", `{"region":"eu"}`).Want(202)
	p.Provision("invalid", `{"size":"many"}`).Want(400)
	p.Admin("DELETE", instance("invalid"), "").Want(204, 404)
	p.Deprovision("100%_gone").Want(200)
	p.Update("a", `{"region":"us","size":2}`).Want(200)
	p.Update("a", `{"region":"asia","size":2}`).Want(400)
	second.Update("watched", `{"region":"eu","size":1}`).Want(200)
	for _, bind := range [][3]string{{"a", "1", "reports"}, {"a", "2", "reports"}, {"a", "3", "etl"}, {"a", "4", "backup"}, {"b", "5", "web"}} {
		p.Bind(bind[0], bind[1], `{"alias":"`+bind[2]+`"}`).Want(201)
	}
	etl := p.AdminGet("/credentials?q=etl").Text("items", "0", "id")
	p.Admin("POST", credential("a", etl)+"/retire", "").Want(200)

	t.Run("instances", func(t *testing.T) {
		for query, want := range map[string]string{
			"": "slow watched 100%_gone b a", "broker=second": "watched", "broker=third": "",
			"upstream=eu": "slow a", "upstream=rest": "watched 100%_gone b", "broker=default&upstream=rest": "100%_gone b",
			"plan=large": "b", "plan=plan-large": "b", "plan=free": "",
			"state=ready": "watched b a", "state=provisioning": "slow", "state=gone": "100%_gone", "state=unknown": "",
			"drift=true": "a", "drift=false&state=ready": "watched b",
			"q=rder": "a", "q=ORDERS": "a", "q=atch": "watched", "q=%25": "100%_gone", "q=_": "100%_gone", "q=..": "",
			"q=" + url.QueryEscape("' OR 1=1 --"): "", "q=&broker=&state=&drift=true&cursor=": "a",
		} {
			wantList(t, p, "/instances?"+query, "id", strings.Fields(want)...)
		}
	})
	t.Run("credentials and bindings", func(t *testing.T) {
		for query, want := range map[string]string{
			"": "web backup etl reports", "broker=second": "", "upstream=rest": "web", "plan=large": "web",
			"state=retired": "etl", "drift=true": "backup etl reports", "q=REPO": "reports", "q=" + etl: "etl",
		} {
			wantList(t, p, "/credentials?"+query, "name", strings.Fields(want)...)
		}
		wantList(t, p, instance("a")+"/credentials?state=live", "name", "backup", "reports")
		wantList(t, p, instance("a")+"/bindings?credential_id="+etl, "id", "3")
		harness.SameJSON(t, p.AdminGet(instance("a")+"/credentials?q=reports").JSON("items", "0", "bindings"), `2`)
	})
	t.Run("pages", func(t *testing.T) {
		wantPages(t, p, "/brokers", "name", "default", "second", "third")
		wantPages(t, p, "/instances", "id", "slow", "watched", "100%_gone", "b", "a")
		wantPages(t, p, "/instances?upstream=rest", "id", "watched", "100%_gone", "b")
		wantPages(t, p, "/credentials", "name", "web", "backup", "etl", "reports")
		wantPages(t, p, instance("a")+"/credentials", "name", "backup", "etl", "reports")
		wantPages(t, p, instance("a")+"/bindings", "id", "4", "3", "2", "1")
		wantPages(t, p, instance("a")+"/operations", "kind", "bind", "bind", "bind", "bind", "update", "update", "provision")

		next := p.AdminGet("/instances?limit=2").Text("next")
		p.Provision("newer", `{"region":"eu"}`).Want(201)
		wantList(t, p, "/instances?cursor="+next, "id", "100%_gone", "b", "a")
	})
	t.Run("brokers", func(t *testing.T) {
		a := p.AdminGet("/brokers/default", asViewer())
		harness.SameJSON(t, []any{a.JSON("ready"), a.JSON("upstreams", "1", "name"), a.JSON("conditions", "0", "type"), a.JSON("conditions", "1", "type")},
			`[true,"rest","Ready","PlanNotFound"]`)
		harness.SameJSON(t, []any{a.JSON("plans", "0", "updatable"), a.JSON("plans", "0", "upstreams"), a.JSON("plans", "2", "all_updatable")},
			`[["backups","data","size"],["eu","rest"],true]`)
		harness.SameJSON(t, []any{a.JSON("plans", "0", "policy", "send"), a.JSON("plans", "1", "policy", "send")}, `["changed","all"]`)
		paused := p.AdminGet("/brokers/third")
		harness.SameJSON(t, []any{paused.JSON("conditions", "0", "status"), paused.JSON("conditions", "0", "reason")}, `["False","Paused"]`)
	})
	t.Run("reports", func(t *testing.T) {
		harness.SameJSON(t, p.AdminGet("/brokers/default/report").JSON("plans"), `[{"plan_id":"plan-small","plan_name":"small","updates":2,"observed":0,"refusals":1,
			"keys":{"region":{"decisions":{"withheld":2},"refusals":1},"size":{"decisions":{"changed":1,"unchanged":1},"refusals":0}}}]`)
		harness.SameJSON(t, p.AdminGet("/brokers/second/report").JSON("plans"), `[{"plan_id":"plan-small","plan_name":"small","updates":1,"observed":1,"refusals":1,
			"keys":{"region":{"decisions":{"withheld":1},"refusals":1},"size":{"decisions":{"unchanged":1},"refusals":0}}}]`)
	})
	t.Run("routes", func(t *testing.T) {
		a := p.Admin("POST", "/brokers/default/route", `{"service_id":"service-db","plan_id":"plan-small","parameters":{"region":"us"}}`, asViewer()).Want(200)
		harness.SameJSON(t, []any{a.JSON("upstream"), a.JSON("candidates", "0", "selected"), a.JSON("candidates", "1", "selected")}, `["rest",false,true]`)
		harness.Holds(t, "why eu lost", a.Text("candidates", "0", "reason"), "parameters.region")
	})
	t.Run("gauges", func(t *testing.T) {
		harness.Eventually(t, "a count with the newest instance", func() bool {
			return p.Metrics().Sum("osbproxy_instances", "broker=default", "state=ready") == 3
		})
		m := p.Metrics()
		for series, want := range map[string]float64{
			"osbproxy_instances state=gone": 1, "osbproxy_instances state=provisioning": 1, "osbproxy_instances broker=second": 1,
			"osbproxy_instances_with_drift": 1, "osbproxy_credentials state=live": 3, "osbproxy_credentials state=retired": 1,
			"osbproxy_bindings": 5, "osbproxy_upstream_up broker=default": 2, "osbproxy_upstream_paused": 1, "osbproxy_conditions type=PlanNotFound": 1,
			"osbproxy_requests_total operation=update code=400": 1, "osbproxy_request_duration_seconds_count operation=bind": 5,
			"osbproxy_parameter_keys_total broker=default decision=withheld": 2, "osbproxy_validations_total result=failed": 1,
			"osbproxy_config_last_reload_successful": 1, "osbproxy_build_info": 1,
		} {
			if fields := strings.Fields(series); m.Sum(fields[0], fields[1:]...) != want {
				t.Errorf("%s is %v, want %v", series, m.Sum(fields[0], fields[1:]...), want)
			}
		}
		if m.Sum("osbproxy_oldest_operation_age_seconds", "broker=default") <= 0 || m.Sum("osbproxy_oldest_operation_age_seconds", "broker=second") != 0 {
			t.Errorf("only one broker has an operation under way: %v", m.Select("osbproxy_oldest_operation_age_seconds"))
		}
	})
	t.Run("the configuration", func(t *testing.T) {
		before, hashGauge := p.AdminGet("/config", asViewer()), p.Metrics().Sum("osbproxy_config_hash")
		harness.Lacks(t, "the configuration", string(before.Body), harness.Password)
		refused := p.Reload(strings.Replace(config, "policy: {mode", "polcy: {mode", 1)).Want(422)
		harness.Holds(t, "the faults", fmt.Sprint(refused.JSON("faults")), "polcy")
		if a := p.AdminGet("/config"); a.Text("hash") != before.Text("hash") || len(a.Items("faults")) == 0 {
			t.Errorf("after a refused reload: %s", a)
		}
		harness.Holds(t, "the console", string(p.Probe("/console/", signIn(t, p, harness.ViewerToken)).Want(200).Body), "reload was refused", "PlanNotFound", "paused")
		harness.SameJSON(t, p.Metrics().Sum("osbproxy_config_last_reload_successful"), `0`)
		if a := p.Reload(strings.Replace(config, "observe", "enforce", 1)).Want(200); a.Text("hash") == before.Text("hash") || p.Metrics().Sum("osbproxy_config_hash") == hashGauge {
			t.Errorf("another configuration has the same hash: %s", a)
		}
	})
}
