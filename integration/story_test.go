package integration

import (
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func TestAnInstanceLivesItsWholeLifeThroughTheProxy(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Strict: true, Retrievable: true})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	db := harness.InstancePath("default", "db")

	p.Catalog().Want(200)
	p.Provision("db", `{"region":"eu","size":10}`).Want(201)
	p.Update("db", `{"region":"eu","size":20}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":20}`)
	p.Update("db", `{"region":"us","size":20}`).Want(400).WantDescription("region")

	b.Next(harness.Update, harness.GoAsync(harness.Async{Polls: 2, Token: "grow"}))
	p.Update("db", `{"region":"eu","size":30}`).Want(202)
	p.Poll("db", harness.Operation("grow")).Want(200)
	p.Poll("db", harness.Operation("grow")).Want(200)
	harness.SameJSON(t, p.AdminGet(db+"?reveal=true").JSON("parameters"),
		`{"region":{"status":"applied","value":"eu"},"size":{"status":"applied","value":30}}`)

	secret := p.Bind("db", "one", `{"alias":"reports"}`).Want(201).Secret()
	if got := p.Bind("db", "two", `{"alias":"reports"}`).Want(201).Secret(); got != secret {
		t.Errorf("the second binding got another secret")
	}
	p.Bind("db", "own", "").Want(201)
	harness.SameJSON(t, p.AdminGet(db+"/credentials").JSON("items", "0", "bindings"), `2`)
	p.Unbind("db", "one").Want(200)
	if !b.IsLive(secret) {
		t.Error("the credential was revoked under a binding")
	}
	p.Unbind("db", "two").Want(200)
	if b.IsLive(secret) {
		t.Error("the credential outlived its last binding")
	}

	p.Deprovision("db").Want(200)
	harness.SameJSON(t, p.AdminGet("/instances?state=gone&q=d").JSON("items", "0", "parameters"), `{}`)
	var history []string
	for _, op := range p.AdminGet(db + "/operations?kind=update").Items() {
		history = append(history, harness.At(op, "state").(string))
	}
	harness.SameJSON(t, history, `["succeeded","refused","succeeded"]`)
	harness.SameJSON(t, p.AdminGet("/brokers/default/report").JSON("plans", "0", "keys", "region"),
		`{"decisions":{"unchanged":2,"withheld":1},"refusals":1}`)
	harness.SameJSON(t, p.AdminGet("/brokers").JSON("items", "0", "ready"), `true`)
	if got := p.Metrics().Sum("osbproxy_parameter_keys_total", "decision=changed"); got != 2 {
		t.Errorf("changed keys counted: %v, want 2", got)
	}
	p.Stop()
	if logs := p.Logs(); strings.Contains(logs, `"level":"WARN"`) || strings.Contains(logs, `"level":"ERROR"`) {
		t.Errorf("a life without faults logged trouble:\n%s", logs)
	}
}
