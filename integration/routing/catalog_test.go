package routing_test

import (
	"strings"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestUnionMergesPlansAndOutlivesAConflict(t *testing.T) {
	t.Parallel()
	sized := func(name, most string) string {
		return harness.PlanJSON(harness.PlanSmall, name, `{"service_instance":{"create":{"parameters":{"properties":{"size":{"maximum":`+most+`}}}}}}`)
	}
	eu := harness.NewBroker(t, harness.BrokerOptions{Catalog: harness.CatalogOf(false, sized("small", "10"))})
	good := harness.CatalogOf(false, sized("petit", "9007199254740993"), harness.PlanJSON("extra", "extra", ""))
	rest := harness.NewBroker(t, harness.BrokerOptions{Catalog: good})
	p := start(t, sql(eu.Upstream("eu", inEU), rest.Upstream("rest")))

	union := p.Catalog()
	harness.Equal(t, "the plans", planIDs(union), "plan-small extra")
	harness.Holds(t, "the union", string(union.Body), sized("small", "10"))
	p.Provision("a", `{"region":"eu","size":11}`).Want(400).WantDescription("size", "10")
	p.Provision("b", `{"region":"us","size":11}`).Want(201)
	p.Provision("c", `{"region":"eu"}`, harness.Plan("extra")).Want(201)
	harness.Equal(t, "provisions at the upstream without the plan", eu.Mutations(), 0)

	rest.SetCatalog(strings.Replace(good, harness.ServiceID, "another-id", 1))
	harness.Eventually(t, "the conflict", func() bool {
		harness.Equal(t, "the catalog in conflict", string(p.Catalog().Want(200).Body), string(union.Body))
		return strings.Contains(conditions(p, "sql"), `CatalogConflict=True/NameHasTwoIDs`)
	})
	p.Restart()
	harness.Equal(t, "the catalog after a restart", string(p.Catalog().Want(200).Body), string(union.Body))
	rest.SetCatalog(offering(false, "new"))
	harness.Equal(t, "the mended catalog", planIDs(p.Catalog()), "plan-small new")
	harness.Lacks(t, "the conditions", conditions(p, "sql"), "CatalogConflict")
}

func TestLastGoodCatalogStandsInAndDelistedPlansKeepTheirSchemas(t *testing.T) {
	t.Parallel()
	b, picky, broken := newBroker(t), newBroker(t), newBroker(t)
	picky.Hook(func(c harness.Call) harness.Script {
		if c.Header.Get("X-Broker-Api-Version") != "2.14" {
			return harness.Reply(412, `{"description":"only 2.14"}`)
		}
		return harness.Script{}
	})
	p := start(t, sql(b.Upstream("only"))+broker("picky, plans: [{service: db, plan: huge}]", picky.Upstream("only")))
	p.Provision("db", `{"region":"eu","size":1}`).Want(201)

	for _, bad := range []harness.Script{harness.Reply(500, "{}"), harness.Reply(200, "<html>"), harness.Reply(200, "{}"), harness.Reply(401, "{}"), harness.Drop()} {
		b.Hook(func(harness.Call) harness.Script { return bad })
		harness.Equal(t, "the catalog", string(p.Catalog().Want(200).Body), harness.DefaultCatalog(false))
	}
	b.Hook(nil)

	b.SetCatalog(offering(false, "fresh"))
	harness.Eventually(t, "a provision to find the new plan", func() bool { return p.Provision("new", "", harness.Plan("fresh")).Want(201, 400).Status == 201 })
	harness.Equal(t, "the catalog", planIDs(p.Catalog()), "fresh")
	p.Restart()
	p.Provision("late", "").Want(400).WantDescription("does not offer the plan")
	p.Update("db", `{"region":"us"}`).Want(400).WantDescription("region")
	p.Update("db", `{"region":"eu","size":2}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":2}`)

	p.At("/picky").Provision("db", "", harness.Header("X-Broker-Api-Version", "2.14")).Want(201)
	p.At("/picky").Catalog().Want(412).WantDescription("only 2.14")
	harness.Holds(t, "the conditions", conditions(p, "picky"), "PlanNotFound=True", "db/huge")

	broken.Hook(func(c harness.Call) harness.Script {
		if c.Query.Has("page") {
			return harness.Reply(200, "<html>")
		}
		return harness.Reply(503, "{}")
	})
	p.Reload(sql(b.Upstream("only")) + broker("picky", picky.Upstream("only")) + broker("broken", broken.Upstream("only"))).Want(200)
	wantPause(t, p.At("/broken").Catalog(), "has not shown its catalog")
	p.At("/broken").Catalog(harness.Query("page", "1")).Want(502).WantDescription("cannot be read")
}

func TestCatalogIsServedAndSecretsRotateWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	eu, rest := newBroker(t), newBroker(t)
	config := func(token string) string {
		return "brokers:\n" + broker("sql, path: /, platforms: [{token: "+token+"}]", eu.Upstream("eu", inEU), rest.Upstream("rest"))
	}
	link := harness.NewLink(t, testdb.New(t))
	p := harness.StartProxy(t, harness.ProxyOptions{Config: config("old"), DatabaseURL: link.URL})
	p.Catalog(harness.Bearer("old")).Want(200)

	link.Cut()
	p.Probe("/readyz").Want(503)
	p.Probe("/healthz").Want(200)
	p.Reload(config("new")).Want(200)
	rest.SetCatalog(offering(false, "fresh"))
	platform := p.At("", harness.Bearer("new"))
	harness.Equal(t, "the catalog", planIDs(platform.Catalog()), "plan-small plan-large plan-free fresh")
	wantPause(t, platform.Provision("db", `{"region":"eu"}`), "database")
	harness.Equal(t, "changes at the upstream", eu.Mutations(), 0)

	// A new name needs the database, so this reload waits for it.
	p.WaitLogAfter(func() { p.WriteFile(harness.ConfigFile, config("new")+broker("more", rest.Upstream("only"))) }, "configuration refused")
	link.Restore()
	harness.Eventually(t, "the new broker", func() bool { return p.At("/more").Catalog().Status == 200 })
}
