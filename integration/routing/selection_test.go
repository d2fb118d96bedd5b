package routing_test

import (
	"testing"

	"osbproxy/integration/harness"
)

func TestMostSpecificMatchWinsAndPlacementIsForLife(t *testing.T) {
	t.Parallel()
	options := harness.BrokerOptions{Retrievable: true}
	eu, big, rest := harness.NewBroker(t, options), harness.NewBroker(t, options), harness.NewBroker(t, options)
	p := start(t, sql(
		rest.Upstream("rest"), eu.Upstream("eu", inEU),
		big.Upstream("big", "match: [{path: $.parameters.size, operator: In, values: [20]}, {path: plan_name, operator: NotIn, values: [small]}]"),
		eu.Upstream("never", "match: [{path: parameters.no_such_key, operator: Exists}]"),
		rest.Upstream("team", "match: [{path: context.namespace, operator: Exists}]"),
	))
	large := harness.Plan(harness.PlanLarge)
	for _, c := range []struct {
		id, parameters, upstream string
		at                       *harness.Broker
		option                   harness.Option
	}{
		{"one-term", `{"region":"eu","size":20}`, "eu", eu, harness.Field("plan_name", `"large"`)},
		{"two-terms", `{"region":"eu","size":20}`, "big", big, large},
		{"as-text", `{"size":"20"}`, "big", big, large},
		{"no-term", `{"region":"us"}`, "rest", rest, large},
		{"no-parameters", "", "rest", rest, large},
	} {
		p.Provision(c.id, c.parameters, c.option).Want(201)
		harness.Equal(t, c.id+" is at its upstream", c.at.Has(c.id), true)
		harness.Equal(t, c.id, p.AdminGet(harness.InstancePath("sql", c.id)).Text("upstream"), c.upstream)
	}
	p.Provision("tie", `{"region":"eu"}`, harness.Field("context", `{"namespace":"n"}`)).Want(400).WantDescription(`"eu"`, `"team"`)

	route := p.Admin("POST", "/brokers/sql/route", `{"service_id":"service-db","plan_id":"plan-small","parameters":{"region":"eu"}}`).Want(200)
	harness.Equal(t, "the route", route.Text("upstream"), "eu")
	harness.Holds(t, "why the catch-all lost", route.Text("candidates", "0", "reason"), "eu matches with 1 term")
	harness.Holds(t, "why never lost", route.Text("candidates", "3", "reason"), "no_such_key", "does not hold")
	p.Admin("POST", "/brokers/sql/route", `{}`).Want(400)
	p.Admin("POST", "/brokers/none/route", `{}`).Want(404)
	harness.Equal(t, "provisions", eu.Mutations()+big.Mutations()+rest.Mutations(), 5)

	p.Reload(sql(rest.Upstream("rest", inEU), eu.Upstream("eu", "match: [{path: parameters.region, operator: In, values: [mars]}]"), big.Upstream("big", "match: [{path: context.x, operator: Exists}]"))).Want(200)
	harness.Lacks(t, "the refusal", string(p.Provision("none", `{"region":"hush"}`).Want(400).WantDescription(`"rest"`, `"eu"`, `"big"`).Body), "hush")
	const id = "one-term"
	p.Provision(id, `{"region":"eu","size":20}`).Want(200)
	eu.Next(harness.Update, harness.GoAsync(harness.Async{Polls: 1, Token: "op"}))
	p.Update(id, `{"size":30}`).Want(202)
	harness.Equal(t, "the poll", p.Poll(id, harness.Operation("op")).Want(200).Text("state"), "succeeded")
	p.GetInstance(id).Want(200)
	harness.Equal(t, "the secret is from eu", eu.IsLive(p.Bind(id, "app", "").Want(201).Secret()), true)
	p.GetBinding(id, "app").Want(200)
	p.Do("POST", "/v2/service_instances/"+id+"/backup", "")
	harness.Equal(t, "extensions at eu", eu.Count(harness.Other), 1)
	p.Unbind(id, "app").Want(200)
	p.Deprovision(id).Want(200)
	for _, call := range append(rest.Calls(), big.Calls()...) {
		if call.Instance == id {
			t.Errorf("a %s went to another upstream", call.Kind)
		}
	}
	p.Provision(id, `{"region":"eu"}`).Want(201)
	harness.Equal(t, "the same ID, made again, follows the new rules", rest.Has(id), true)
}

func TestWorkWaitsForItsUpstreamAndNeverGoesElsewhere(t *testing.T) {
	t.Parallel()
	eu := harness.NewBroker(t, harness.BrokerOptions{Catalog: offering(false, harness.PlanSmall, "only-eu")})
	rest := harness.NewBroker(t, harness.BrokerOptions{Catalog: offering(false, harness.PlanSmall, "only-rest")})
	eu.Down()
	config := func(more ...string) string {
		return sql(eu.Upstream("eu", append(more, inEU)...), rest.Upstream("rest")) +
			broker("named", eu.Upstream("eu", "match: [{path: plan_name, operator: In, values: [only-eu]}]"), rest.Upstream("rest"))
	}
	p := start(t, config())
	const whole, toEU = "plan-small only-eu only-rest", `{"region":"eu"}`

	p.Probe("/readyz").Want(200)
	wantPause(t, p.Catalog(), `"eu"`)
	wantPause(t, p.Provision("first", toEU), `"eu"`, "since 20")
	wantPause(t, p.At("/named").Provision("named", "", harness.Plan("only-eu")), `"eu"`)
	harness.Holds(t, "the conditions", conditions(p, "sql"), `Ready=False/Unreachable: Upstream "eu"`)
	p.Provision("us-1", `{"region":"us"}`).Want(201)
	eu.Up()
	// A retry may join a fetch that began while the upstream was down.
	harness.Eventually(t, "the retry to land", func() bool { return p.Provision("first", toEU).Want(201, 503).Status == 201 })
	waitCondition(t, p, "named", "Ready=True") // by the background refresh alone
	p.At("/named").Provision("named", "", harness.Plan("only-eu")).Want(201)
	harness.Equal(t, "the catalog", planIDs(p.Catalog()), whole)

	takeDown(t, eu, p)
	wantPause(t, p.Provision("second", toEU), `"eu"`, "since 20")
	wantPause(t, p.Update("first", `{"a":1}`), `"eu"`)
	harness.Equal(t, "the catalog with eu down", planIDs(p.Catalog()), whole)
	harness.Holds(t, "the conditions", conditions(p, "sql"), "CatalogStale=True")
	p.Provision("us-2", `{"region":"us"}`).Want(201)
	metrics := p.Metrics()
	harness.Equal(t, "eu is up", metrics.Sum("osbproxy_upstream_up", "broker=sql", "upstream=eu"), 0)
	harness.Equal(t, "rest is up", metrics.Sum("osbproxy_upstream_up", "broker=sql", "upstream=rest"), 1)
	harness.Equal(t, "catalog ages", len(metrics.Select("osbproxy_catalog_age_seconds", "broker=sql")), 2)

	rest.Down()
	p.Restart()
	p.Probe("/readyz").Want(200)
	harness.Equal(t, "the catalog after a start with all down", planIDs(p.Catalog()), whole)
	rest.Up()
	eu.Up()
	p.Provision("second", toEU).Want(201)
	p.Catalog().Want(200)
	waitCondition(t, p, "sql", "Ready=True")

	p.Reload(config("paused: true")).Want(200)
	before := eu.Count() - eu.Count(harness.Catalog)
	for _, answer := range []harness.Answer{
		p.Provision("third", toEU), p.Update("first", `{"a":1}`), p.Bind("first", "app", ""), p.Bind("first", "app", `{"alias":"a"}`),
		p.GetInstance("first"), p.Deprovision("first"), p.Do("POST", "/v2/service_instances/first/backup", ""),
	} {
		wantPause(t, answer, `"eu"`, "paused since")
	}
	harness.Equal(t, "calls to a paused upstream", eu.Count()-eu.Count(harness.Catalog), before)
	harness.Equal(t, "the catalog with eu paused", planIDs(p.Catalog()), whole)
	harness.Holds(t, "the conditions", conditions(p, "sql"), "Ready=False/Paused")
	p.Reload(config()).Want(200)
	p.Provision("third", toEU).Want(201)
	harness.Equal(t, "provisions at eu", eu.Count(harness.Provision), 4)
	harness.Equal(t, "changes at the catch-all", rest.Mutations(), 2)
}

func TestBrokersKeepTheirCallersApartAndAHungUpstreamHoldsNobodyElse(t *testing.T) {
	t.Parallel()
	hung, rest := newBroker(t), harness.NewBroker(t, harness.BrokerOptions{Token: "upstream-token"})
	p := start(t, "brokers:\n"+
		broker("a, platforms: [{username: cf, password: old}, {username: cf, password: 0123}, {token: a-token}]", hung.Upstream("eu", inEU), rest.Upstream("rest"))+
		broker("b, path: /a/b, platforms: [{username: cf, password: 12345}]", `{name: only, token: upstream-token, url: "`+rest.URL+`/base/"}`))
	a, b := p.At("/a", harness.Bearer("a-token")), p.At("/a/b", harness.Basic("cf", "12345"))
	for _, caller := range []harness.Option{harness.Basic("cf", "old"), harness.Basic("cf", "0123"), harness.Bearer("a-token")} {
		a.Catalog(caller).Want(200)
		b.Catalog(caller).Want(401)
		p.Do("GET", "/a/v2/../b/v2/catalog", "", caller).Want(400)
	}
	for _, caller := range []harness.Option{harness.Basic("cf", "12345"), harness.Basic("cf", "123"), harness.Basic(harness.Username, harness.Password)} {
		a.Catalog(caller).Want(401)
	}
	b.Provision("db", "").Want(201)
	harness.Equal(t, "the upstream's path", rest.Last(harness.Provision).Path, "/base/v2/service_instances/db")
	harness.Equal(t, "the upstream's credentials", rest.Last(harness.Provision).Header.Get("Authorization"), "Bearer upstream-token")
	p.Admin("GET", harness.InstancePath("a", "db"), "").Want(404)
	harness.Equal(t, "the brokers", len(p.AdminGet("/brokers").Items()), 2)

	// More calls hang than the proxy has database connections.
	const calls = 40
	holdsBy, statuses := make([]*harness.Hold, calls), make(chan int, calls)
	for i := range holdsBy {
		holdsBy[i] = hung.Hold(harness.Provision)
		go func() {
			answer, _ := a.Try.Provision("hung-"+string(rune('A'+i)), `{"region":"eu"}`) // a failure has status 0
			statuses <- answer.Status
		}()
	}
	hung.WaitCall(harness.Provision, calls)
	a.Provision("us", `{"region":"us"}`).Want(201)
	b.Update("db", `{"size":1}`).Want(200)
	harness.Equal(t, "calls that ended early", len(statuses), 0)
	for _, hold := range holdsBy {
		hold.Release()
		harness.Equal(t, "a released call", <-statuses, 201)
	}
}

func TestUnknownInstanceIsFoundAndOnlySuccessPlacesIt(t *testing.T) {
	t.Parallel()
	one := harness.NewBroker(t, harness.BrokerOptions{Retrievable: true, Catalog: offering(true, harness.PlanSmall, "only-one")})
	two := harness.NewBroker(t, harness.BrokerOptions{Retrievable: true, Catalog: offering(true, harness.PlanSmall)})
	left, right := newBroker(t), newBroker(t)
	config := func(leftAdopts, rightAdopts string) string {
		return sql(one.Upstream("one"), two.Upstream("two")) + broker("blind", left.Upstream("left", "adopts: "+leftAdopts), right.Upstream("right", inEU, "adopts: "+rightAdopts))
	}
	p := start(t, config("false", "false"))
	placed := func(name, id string) string { return p.AdminGet(harness.InstancePath(name, id)).Text("upstream") }

	one.Seed("by-plan", "only-one", "{}")
	p.Update("by-plan", `{"a":1}`, harness.Plan("only-one")).Want(200)
	harness.Equal(t, "placed by its plan", placed("sql", "by-plan"), "one")
	harness.Equal(t, "searches at the other", two.Count(harness.GetInstance), 0)
	two.Seed("by-get", harness.PlanSmall, "{}")
	p.Bind("by-get", "app", "").Want(201)
	harness.Equal(t, "placed by GET", placed("sql", "by-get"), "two")

	p.Deprovision("nowhere").Want(410)
	p.Update("nowhere", `{"a":1}`).Want(404)
	p.Poll("nowhere").Want(404)
	two.Seed("hidden", harness.PlanSmall, "{}")
	takeDown(t, two, p)
	wantPause(t, p.Deprovision("hidden"), `"two"`)
	harness.Equal(t, "deletes at the upstream that is up", one.Count(harness.Deprovision), 0)
	two.Up()
	p.Deprovision("hidden").Want(200)

	blind := p.At("/blind")
	right.Seed("old", harness.PlanSmall, "{}")
	right.Seed("older", harness.PlanSmall, "{}")
	wantPause(t, blind.Update("old", `{"size":1}`), "import")
	p.Reload(config("true", "false")).Want(200)
	for _, id := range []string{"old", "older"} {
		left.Next(harness.Update, harness.Reply(500, "{}"))
		blind.Update(id, `{"size":1}`).Want(500)
	}
	right.Next(harness.Provision, harness.Reply(400, "{}"))
	blind.Provision("refused", `{"region":"eu"}`).Want(400)
	blind.Deprovision("refused").Want(410)
	harness.Equal(t, "the clean-up at the upstream aimed at", right.Last(harness.Deprovision).Instance, "refused")

	p.Reload(config("false", "true")).Want(200)
	blind.Update("old", `{"size":1}`).Want(200)
	blind.Deprovision("older").Want(200)
	p.Reload(config("true", "false")).Want(200)
	blind.Update("old", `{"size":2}`).Want(200)
	harness.Equal(t, "placed by a success", placed("blind", "old"), "right")
}
