package aliases_test

import (
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func bindSchema(schema string) string {
	return `{"service_binding":{"create":{"parameters":` + schema + `}}}`
}

func inContext(context string) harness.Option { return harness.Field("context", context) }

func TestPolicies(t *testing.T) {
	t.Parallel()
	declaresAlias := bindSchema(`{"type":"object","properties":{"alias":{"type":"string"}}}`)
	plans := []string{
		harness.PlanJSON("closed", "closed", bindSchema(`{"type":"object","additionalProperties":false,"required":["ttl"],"properties":{"ttl":{"type":"integer"}}}`)),
		harness.PlanJSON("declares", "declares", declaresAlias),
		harness.PlanJSON("renamed", "renamed", declaresAlias),
	}
	policies := []string{`{service: db, plan: renamed, policy: {aliases: {name_key: share, id_key: pick}}}`}
	for plan, policy := range map[string]string{
		"reject": "missing: reject", "space": "scope: space", "auto": "auto: true", "auto-space": "auto: true, scope: space", "disabled": "enabled: false",
	} {
		plans = append(plans, harness.PlanJSON(plan, plan, ""))
		policies = append(policies, `{service: db, plan: `+plan+`, policy: {aliases: {`+policy+`}}}`)
	}
	s := newSite(t, harness.BrokerOptions{Catalog: harness.CatalogOf(false, plans...)}, policies...)

	s.run("our keys are taken out before conversion and validation", func(t *testing.T, in *instance) {
		in.bind("a", reports).Want(400).WantDescription("ttl")
		secret := in.bind("a", `{"alias":"reports","ttl":"20"}`).Want(201).Secret()
		harness.SameJSON(t, in.last(harness.Bind).Parameters(), `{"ttl":20}`)
		in.bind("b", `{"alias":"reports","ttl":20}`).Want(201)
		in.bind("c", reports).Want(201)
		in.wantLive(secret)
	}, harness.Plan("closed"))

	s.run("the owner of a named binding may repeat its bind as it typed it", func(_ *testing.T, in *instance) {
		in.admin("PUT", "/credentials/old", `{"name":"reports","parameters":{"ttl":"20"},"response":{"credentials":{"password":"p"}}}`, 201)
		in.bind("old", `{"ttl":"20"}`).Want(200)
		in.bind("old", `{"ttl":"30"}`).Want(409)
	}, harness.Plan("closed"))

	s.run("a key that the plan declares is the broker's", func(t *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		harness.SameJSON(t, in.last(harness.Bind).Parameters(), reports)
		in.wantCredentials("")
		harness.Eventually(t, "a condition that names the setting", func() bool {
			answer, err := s.proxy.TryAdmin("GET", "/brokers/default", "")
			return err == nil && strings.Contains(string(answer.Body), "aliases.name_key")
		})
	}, harness.Plan("declares"))

	s.run("renamed keys share, and the old ones pass", func(t *testing.T, in *instance) {
		first := in.bind("a", `{"share":"reports","alias":"theirs"}`).Want(201)
		harness.SameJSON(t, in.last(harness.Bind).Parameters(), `{"alias":"theirs"}`)
		in.bind("b", `{"share":"reports","pick":"`+keyID(first)+`"}`).Want(201)
		in.bind("c", `{"share":""}`).Want(400).WantDescription("share")
		in.wantLive(first.Secret())
	}, harness.Plan("renamed"))

	s.run("missing reject shares only what the operator has named", func(t *testing.T, in *instance) {
		in.bind("a", reports).Want(400).WantDescription("No credential")
		secret := in.name("old")
		harness.Equal(t, "the secret", in.bind("a", reports).Want(201).Secret(), secret)
		in.wantCalls(harness.Bind, 0)
	}, harness.Plan("reject"))

	s.run("scope space keeps names apart", func(t *testing.T, in *instance) {
		one, two := inContext(`{"platform":"cloudfoundry","space_guid":"one"}`), inContext(`{"platform":"kubernetes","namespace":"two"}`)
		a, b := in.bind("a", reports, one).Want(201), in.bind("b", reports, two).Want(201)
		harness.Equal(t, "in the same space", in.bind("c", reports, one).Want(201).Secret(), a.Secret())
		harness.Equal(t, "in the same namespace", in.bind("d", reports, two).Want(201).Secret(), b.Secret())
		guest := in.bind("e", reports, one, harness.Field("bind_resource", `{"space_guid":"guest"}`)).Want(201)
		in.bind("f", `{"keyID":"`+keyID(a)+`"}`, two).Want(400)
		in.bind("f", reports).Want(400).WantDescription("no space or namespace")
		in.wantLive(a.Secret(), b.Secret(), guest.Secret())
	}, harness.Plan("space"))

	s.run("auto shares among equal parameters", func(t *testing.T, in *instance) {
		none, reader := in.bind("a", "").Want(201), in.bind("b", `{"role":"reader"}`).Want(201)
		harness.Equal(t, "with null", in.bind("c", "null").Want(201).Secret(), none.Secret())
		harness.Equal(t, "with {}", in.bind("d", "{}").Want(201).Secret(), none.Secret())
		harness.Equal(t, "a reader", in.bind("e", `{"role":"reader"}`).Want(201).Secret(), reader.Secret())
		named := in.bind("f", reports).Want(201)
		in.bind("g", `{"keyID":"`+keyID(reader)+`"}`).Want(400)
		in.wantLive(none.Secret(), reader.Secret(), named.Secret())
	}, harness.Plan("auto"))

	s.run("auto leaves a tied answer to its binding", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, harness.Extra(tiedAnswers["volume"]), harness.Extra(tiedAnswers["volume"]))
		a, b := in.bind("a", "").Want(201), in.bind("b", "").Want(201)
		in.wantLive(a.Secret(), b.Secret())
		in.unbind("a").Want(200)
		in.wantLive(b.Secret())
	}, harness.Plan("auto"))

	s.run("auto leaves a tied answer to its binding when it comes late", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, harness.Script{Async: &harness.Async{}, Extra: tiedAnswers["volume"]})
		in.bind("a", "").Want(202)
		in.bind("b", "").Want(202)
		in.finish(harness.Bind, harness.Succeeded)
		in.await("b", "failed")
		in.get("b").Want(404)
		in.await("a", "succeeded")
		in.wantLive(in.get("a").Want(200).Secret())
	}, harness.Plan("auto"))

	s.run("auto shares nothing where the space is unknown", func(_ *testing.T, in *instance) {
		space := inContext(`{"namespace":"one"}`)
		in.wantLive(in.bind("a", "").Want(201).Secret(), in.bind("b", "").Want(201).Secret(), in.bind("c", "", space).Want(201).Secret())
		in.bind("d", "", space).Want(201)
		in.wantCredentials("live:2")
	}, harness.Plan("auto-space"))

	s.run("with aliases disabled the keys are not ours", func(t *testing.T, in *instance) {
		in.bind("a", `{"alias":"reports","keyID":7}`).Want(201)
		harness.Equal(t, "the upstream's ID", in.last(harness.Bind).Binding, "a")
		harness.SameJSON(t, in.last(harness.Bind).Parameters(), `{"alias":"reports","keyID":7}`)
	}, harness.Plan("disabled"))
}

func TestWhatIsSharedKeepsWorkingWhenAliasesAreDisabled(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	in := s.provision(t)
	secret := in.bind("a", reports).Want(201).Secret()
	in.bind("b", reports).Want(201)
	s.proxy.Reload(s.broker.Config("{aliases: {enabled: false}}")).Want(200)

	own := in.bind("c", reports).Want(201).Secret()
	harness.Equal(t, "a repeat", in.bind("a", reports).Want(200).Secret(), secret)
	in.unbind("a").Want(200)
	in.wantLive(secret, own)
	in.unbind("b").Want(200)
	in.wantLive(own)
}
