package operations

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"osbproxy/integration/harness"
)

// first has values that a careless encoding would change.
const first = `{"region":"eu","size":10,"data":{"edition":"pro","tier":"gold"},"serial":9007199254740993,"note":"it's \"é\" \\ $1"}`

// stall keeps unbinds failing, so that credentials stay revoking and orphaned.
func stall(c harness.Call) harness.Script {
	if c.Kind == harness.Unbind {
		return harness.Reply(500, `{}`)
	}
	return harness.Script{}
}

// populate gives the proxy instances and credentials in every state, each named
// for it, and rows in every sealed table. It gives the secrets by binding ID.
func populate(t *testing.T, b *harness.Broker, p *harness.Proxy) map[string]string {
	t.Helper()
	b.Hook(stall)
	p.Catalog().Want(200)
	for _, id := range []string{"ready", "uncertain", "withheld", "updating", "deprovisioning", "gone"} {
		p.Provision(id, first, harness.Field("context", `{"platform":"cloudfoundry","instance_name":"`+id+`-db"}`)).Want(201)
	}
	p.Update("ready", `{"region":"eu","size":20}`).Want(200)
	p.Update("ready", `{"region":"us"}`).Want(400)
	b.Next(harness.Update, harness.ApplyThenReply(500, `{}`))
	p.Update("uncertain", `{"size":20}`).Want(500)
	p.Update("withheld", `{"region":"us","size":20}`).Want(200)
	b.Next(harness.Update, harness.GoAsync(harness.Async{Token: "grow"}))
	p.Update("updating", `{"size":20}`).Want(202)
	b.Next(harness.Deprovision, harness.GoAsync(harness.Async{Token: "drop"}))
	p.Deprovision("deprovisioning").Want(202)
	p.Deprovision("gone").Want(200)
	b.Next(harness.Provision, harness.GoAsync(harness.Async{Token: "make"}), harness.ApplyThenReply(500, `{}`))
	p.Provision("provisioning", first).Want(202)
	p.Provision("unknown", first).Want(500)
	b.Seed("adopted", harness.PlanSmall, first)
	p.Update("adopted", `{"region":"eu","size":20}`, harness.Plan(harness.PlanSmall)).Want(200)

	secrets := map[string]string{}
	for id, alias := range map[string]string{"live-1": "live", "live-2": "live", "retired-1": "retired"} {
		secrets[id] = p.Bind("ready", id, `{"alias":"`+alias+`","role":"reader"}`).Want(201).Secret()
	}
	ready := harness.InstancePath("default", "ready")
	retired := p.AdminGet(ready+"/credentials?q=retired").Text("items", "0", "id")
	p.Admin("POST", ready+"/credentials/"+retired+"/retire", "").Want(200)
	p.Bind("ready", "plain", "").Want(201)
	p.Bind("ready", "revoking-1", `{"alias":"revoking"}`).Want(201)
	p.Unbind("ready", "revoking-1").Want(500)
	b.Next(harness.Bind, harness.GoAsync(harness.Async{}), harness.GoAsync(harness.Async{Polls: 1, Outcome: harness.Failed, Description: "out of users"}))
	p.Bind("ready", "creating-1", `{"alias":"creating"}`).Want(202)
	p.Bind("ready", "orphaned-1", `{"alias":"orphaned"}`).Want(202)
	harness.Eventually(t, "the bind to fail", func() bool { return p.PollBinding("ready", "orphaned-1").Text("state") == "failed" })
	return secrets
}

// wantEveryState fails unless the proxy holds what populate promises.
func wantEveryState(t *testing.T, p *harness.Proxy) {
	t.Helper()
	for _, state := range []string{"provisioning", "ready", "updating", "deprovisioning", "unknown", "gone"} {
		harness.SameJSON(t, p.AdminGet(harness.InstancePath("default", state)).JSON("state"), `"`+state+`"`)
	}
	for _, state := range []string{"creating", "live", "retired", "revoking", "orphaned"} {
		harness.SameJSON(t, p.AdminGet("/credentials?state="+state).JSON("items", "0", "name"), `"`+state+`"`)
	}
}

// wantSecrets fails unless the bindings that populate made answer as they did.
func wantSecrets(t *testing.T, p *harness.Proxy, secrets map[string]string) {
	t.Helper()
	for id, secret := range secrets {
		if got := p.GetBinding("ready", id).Want(200).Secret(); got != secret || got == "" {
			t.Errorf("binding %s has the secret %q, want %q", id, got, secret)
		}
	}
	p.PollBinding("ready", "orphaned-1").Want(200).WantDescription("out of users")
}

// view is what the admin API reveals of every instance, by path.
type view map[string]any

func look(t *testing.T, p *harness.Proxy) view {
	t.Helper()
	v := view{}
	for _, item := range p.AdminGet("/instances").Items() {
		instance := harness.InstancePath("default", harness.At(item, "id").(string))
		for _, part := range []string{"?reveal=true", "/operations?reveal=true", "/credentials", "/bindings"} {
			v[instance+part] = p.AdminGet(instance + part).JSON()
		}
	}
	return v
}

// wantIn fails unless the proxy still shows all of the view. It may show more members.
func (v view) wantIn(t *testing.T, p *harness.Proxy) {
	t.Helper()
	for path, want := range v {
		wantWithin(t, path, p.AdminGet(path).JSON(), want)
	}
}

func wantWithin(t *testing.T, path string, got, want any) {
	t.Helper()
	object, isObject := want.(map[string]any)
	list, isList := want.([]any)
	gotList, _ := got.([]any)
	switch {
	case isObject && len(object) > 0:
		for name, member := range object {
			wantWithin(t, path+" "+name, harness.At(got, name), member)
		}
	case isList && len(list) == len(gotList):
		for i, item := range list {
			wantWithin(t, fmt.Sprint(path, " ", i), gotList[i], item)
		}
	case !reflect.DeepEqual(got, want):
		text, _ := json.Marshal(want) // it was read from JSON
		t.Errorf("%s is %v, want %s", path, got, text)
	}
}
