package cli

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"osbproxy/integration/harness"
)

func named(name string) harness.Option {
	return harness.Field("context", `{"instance_name":`+name+`}`)
}

func TestOperatorFindsWhyAKeyWasNotForwarded(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	env := append(adminOf(p), "OSBPROXY_REVEAL=true")
	p.Provision("id/1", `{"region":"north-7","size":10}`, named(`"orders"`)).Want(201)
	p.Provision("id-2", `{"\u001b[1mkey":1}`, named(`"<b>\n\u001b[2J\u009b"`)).Want(201)
	p.Update("id/1", `{"region":"south-9","size":9007199254740993}`).Want(200)

	run(t, env, 0, "explain", "orders").says("region withheld not sent It differs", "size changed sent").hides("north-7", "south-9", "9007199254740993")
	r := run(t, env, 0, "explain", "id/1", "--reveal", "--limit", "1", "-o", "json")
	harness.SameJSON(t, r.json("operations", "0", "forwarded"), `{"size":9007199254740993}`)
	harness.SameJSON(t, r.json("operations", "1"), `null`)
	run(t, env, 0, "instances", "--drift").says("id/1 orders default default small ready").hides("id-2")
	run(t, env, 0, "report").says("region 0 0 1 0 0 0 0")
	run(t, env, 3, "explain", "order").says(`did you mean "id/1"`)

	run(t, env, 0, "instances").says(`<b>\n\x1b[2J\u009b`).hides("\x1b", "\u009b")
	run(t, env, 0, "explain", "id-2").says(`\x1b[1mkey`).hides("\x1b", "\u009b")
	run(t, env, 0, "instances", "-o", "json").hides("\x1b", "\u009b")

	before := b.Mutations()
	run(t, env, 1, "preview", "orders", "-p", "region=west").says("region withheld would not be sent", "would be refused")
	harness.SameJSON(t, run(t, env, 0, "preview", "orders", "-p", "size=5", "--plan", "large", "--reveal", "-o", "json").json("forwarded"), `{"size":5}`)
	if b.Mutations() != before {
		t.Error("a preview reached the broker")
	}
	run(t, env, 0, "resync", "orders")
	p.Update("id/1", `{"size":9007199254740993}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":9007199254740993}`)

	run(t, env, 4, "explain", "orders", "--reveal", "--admin-token", harness.ViewerToken).says("admin token")
	run(t, env, 4, "status", "--admin-token", "wrong")
	run(t, env, 5, "status", "--admin-url", b.URL).says("--admin-listen")
	run(t, env, 2, "status", "--admin-url", "localhost").says("--admin-url must be")

	target, err := url.Parse(p.AdminURL())
	if err != nil {
		t.Fatal(err)
	}
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	defer secure.Close()
	run(t, env, 5, "status", "--admin-url", secure.URL).says("--admin-ca-file")
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	run(t, env, 0, "status", "--admin-url", secure.URL+"/console/", "--admin-ca-file", file(t, string(ca))).says("default / default yes 3")
}

func TestStatusFailsWhileSomethingNeedsAttention(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Config: b.Config("", "paused: true")})
	p.Reload(b.Config("{sned: all}")).Want(422)
	run(t, adminOf(p), 1, "status").says("Ready=False", "paused", "broker default is not ready", "The last reload was refused", "sned")
}

func TestOperatorNamesRotatesAndRevokesCredentials(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	env := append(adminOf(p), "OSBPROXY_FORCE=true")
	p.Provision("db", "").Want(201)
	owner := p.Bind("db", "owner", "").Want(201)
	old := owner.Secret()

	run(t, env, 0, "credentials", "name", "db", "owner", "reports", "--response", file(t, string(owner.Body))).hides(old)
	if p.Bind("db", "app-1", `{"alias":"reports"}`).Want(201).Secret() != old {
		t.Error("the named binding is not shared")
	}
	run(t, env, 0, "credentials", "retire", "db", "reports").says("owner is retired", "2 bindings")
	fresh := p.Bind("db", "app-2", `{"alias":"reports"}`).Want(201).Secret()
	run(t, env, 0, "credentials").says("default live 1", "owner reports db default retired 2").hides(old, fresh)
	run(t, env, 0, "credentials", "db", "--state", "live").hides("retired")

	run(t, env, 3, "credentials", "revoke", "db", "reports", "--force").says("ambiguous")
	run(t, env, 1, "credentials", "revoke", "db", "owner").says("--force")
	if fresh == old || !b.IsLive(old) {
		t.Fatal("retiring must make a new credential and keep the old")
	}
	run(t, env, 0, "credentials", "revoke", "db", "owner", "--force").says("is revoked")
	if b.IsLive(old) || !b.IsLive(fresh) {
		t.Error("revoking must end the old credential alone")
	}
}
