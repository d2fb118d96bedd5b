package admin

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

func TestAnOperatorSeesWhyAndSetsThingsRight(t *testing.T) {
	t.Parallel()
	b, p := start(t)

	t.Run("the history says who asked for what, and what the broker got", func(t *testing.T) {
		p.Provision("history", `{"region":"eu","size":1,"backups":true}`).Want(201)
		p.Update("history", `{"region":"us","size":9007199254740993,"backups":true}`,
			harness.Header("X-Broker-API-Request-Identity", "request-7"),
			harness.Header("X-Broker-API-Originating-Identity", "cloudfoundry "+base64.StdEncoding.EncodeToString([]byte(`{"user_id":"u1"}`)))).Want(200)
		op := p.AdminGet(instance("history")+"/operations?kind=update&reveal=true").JSON("items", "0")
		for name, want := range map[string]string{
			"state": `"succeeded"`, "validation": `"passed"`, "upstream_status": `200`, "caller": `"broker-user"`, "request_identity": `"request-7"`,
			"decisions": `{"region":"withheld","size":"changed","backups":"unchanged"}`,
			"requested": `{"region":"us","size":9007199254740993,"backups":true}`, "forwarded": `{"size":9007199254740993}`,
		} {
			harness.SameJSON(t, harness.At(op, name), want)
		}
		whole, _ := json.Marshal(op)
		harness.Holds(t, "the operation", string(whole), "u1", "region cannot be changed", "ended_at")
		harness.SameJSON(t, p.AdminGet(instance("history")).JSON("withheld"), `{"region":{}}`)
		harness.SameJSON(t, p.AdminGet(instance("history")+"?reveal=true").JSON("withheld"), `{"region":{"value":"us"}}`)
	})
	t.Run("a preview decides and changes nothing", func(t *testing.T) {
		p.Provision("preview", `{"region":"eu","size":1}`).Want(201)
		path, mutations := instance("preview"), b.Mutations()
		before := p.AdminGet(path + "?reveal=true").Body
		// A file as an editor on Windows saves it.
		body := "\uFEFF{\r\n\"parameters\": {\"region\": \"eu\", \"size\": \"2\"}\r\n}\r\n\r\n"
		harness.SameJSON(t, p.Admin("POST", path+"/preview", body).Want(200).Body,
			`{"decisions":{"region":"unchanged","size":"changed"},"validation":"passed","warnings":[],"errors":[]}`)
		harness.SameJSON(t, p.Admin("POST", path+"/preview?reveal=true", body).Want(200).JSON("forwarded"), `{"size":2}`)
		harness.Holds(t, "the refusal", p.Admin("POST", path+"/preview", `{"parameters":{"region":"us"}}`).Want(200).Text("errors", "0"), "region")

		harness.SameJSON(t, p.AdminGet(path+"?reveal=true").Body, string(before))
		wantList(t, p, path+"/operations", "kind", "provision")
		if b.Mutations() != mutations {
			t.Error("a preview reached the broker")
		}
	})
	t.Run("resync gives up a stuck operation and sends every key again", func(t *testing.T) {
		p.Provision("stuck", `{"size":1,"backups":true}`).Want(201)
		b.Next(harness.Update, harness.Reply(202, `{"operation":"never"}`))
		b.Hook(func(c harness.Call) (s harness.Script) {
			if c.Kind == harness.Poll {
				s = harness.Reply(200, `{"state":"in progress"}`)
			}
			return s
		})
		p.Update("stuck", `{"size":2}`).Want(202)
		harness.SameJSON(t, p.AdminGet(instance("stuck")+"?reveal=true").JSON("parameters", "size"), `{"status":"pending","value":1,"pending":2}`)
		a := p.Admin("POST", instance("stuck")+"/resync", "").Want(200)
		harness.SameJSON(t, []any{a.JSON("state"), a.JSON("parameters")}, `["ready",{"size":{"status":"uncertain"},"backups":{"status":"uncertain"}}]`)
		p.Update("stuck", `{"size":1,"backups":true}`).Want(200)
		harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":1,"backups":true}`)
	})
	t.Run("an import gives a baseline, and forgetting takes it away", func(t *testing.T) {
		b.Seed("old", harness.PlanSmall, `{"size":1,"backups":true}`)
		body := `{"upstream":"default","service_id":"service-db","plan_id":"plan-small","parameters":{"size":1,"backups":true}}`
		for fault, part := range map[string]string{`"upstream":"default"`: `"upstream":"other"`, `"parameters"`: `"params"`, `"plan_id":"plan-small",`: ""} {
			p.Admin("PUT", instance("old"), strings.Replace(body, fault, part, 1)).Want(400)
		}
		p.Admin("PUT", instance("old"), body).Want(201)
		p.Admin("PUT", instance("old"), body).Want(200)
		p.Update("old", `{"size":2,"backups":true}`).Want(200)
		harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"size":2}`)

		p.Bind("old", "app", `{"alias":"shared"}`).Want(201)
		p.Admin("DELETE", instance("old"), "").Want(409)
		p.Unbind("old", "app").Want(200)
		p.Admin("DELETE", instance("old"), "").Want(204)
		p.Admin("GET", instance("old"), "").Want(404)
		if !b.Has("old") {
			t.Error("forgetting deprovisioned the instance")
		}
	})
	t.Run("a credential is named, rotated and revoked", func(t *testing.T) {
		p.Provision("keys", "").Want(201)
		secret, path := b.SeedBinding("keys", "first"), credential("keys", "first")
		p.Admin("PUT", path, `{"name":""}`).Want(400)
		harness.Holds(t, "the refusal", p.Admin("PUT", credential("keys", "absent"), `{"name":"x"}`).Want(400).Text("detail"), "response")
		p.Admin("PUT", path, `{"name":"reports"}`).Want(201)
		p.Admin("PUT", path, `{"name":"reports"}`).Want(200)
		if p.Bind("keys", "second", `{"alias":"reports"}`).Want(201).Secret() != secret {
			t.Error("the named credential is not shared")
		}
		a := p.Admin("POST", path+"/retire", "").Want(200)
		harness.SameJSON(t, []any{a.JSON("state"), a.JSON("bindings"), a.JSON("imported")}, `["retired",2,true]`)
		fresh := p.Bind("keys", "third", `{"alias":"reports"}`).Want(201).Secret()
		p.Admin("DELETE", path, "").Want(409)
		if fresh == secret || !b.IsLive(secret) {
			t.Error("after retiring, the old secret must work and new bindings get another")
		}
		p.Admin("DELETE", path+"?force=true", "").Want(204)
		if b.IsLive(secret) || !b.IsLive(fresh) {
			t.Error("revoking must end the old secret and no other")
		}
		wantList(t, p, instance("keys")+"/bindings", "id", "third")
	})
}

func TestValuesNeedRevealAndSecretsNeverAppear(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Retrievable: true})
	config := b.Config("") + "    plans: [{service: db, values: {note: VALUE-default}}]\n"
	p := harness.StartProxy(t, harness.ProxyOptions{Config: config, Args: []string{"--log-level", "debug"}})
	p.Provision("db", `{"region":"VALUE-applied","data":{"edition":"VALUE-inner","tier":"VALUE-tier"}}`).Want(201)
	p.Update("db", `{"region":"VALUE-withheld","data":{"edition":"VALUE-member","tier":"VALUE-new"}}`).Want(200)
	p.Update("db", `{"size":"VALUE-invalid"}`).Want(400)
	b.Next(harness.Update, harness.Reply(422, `{"description":"VALUE-echoed is bad"}`), harness.GoAsync(harness.Async{Description: "VALUE-progress"}))
	p.Update("db", `{"data":{"tier":"VALUE-echoed"}}`).Want(422)
	p.Bind("db", "one", `{"alias":"reports","role":"VALUE-bind"}`).Want(201)
	p.Bind("db", "two", `{"alias":"reports","role":"VALUE-other"}`).Want(400)
	p.Bind("db", "own", `{"role":"VALUE-own"}`).Want(201)
	named := p.Admin("PUT", credential("db", "c"), `{"name":"given","response":{"credentials":{"password":"SECRET-given"}}}`).Want(201)
	p.Update("db", `{"data":{"tier":"VALUE-pending"}}`).Want(202)
	p.Poll("db").Want(200)
	secrets := []string{"SECRET", harness.Password, harness.AdminToken, harness.ViewerToken, harness.EncryptionKey}
	for _, binding := range b.Bindings() {
		secrets = append(secrets, binding.Secret)
	}

	hidden := map[string][]byte{"naming": named.Body, "metrics": p.Probe("/metrics").Want(200).Body}
	shown := map[string][]byte{}
	for _, r := range describedRoutes(t) {
		if r.method == http.MethodGet {
			hidden[r.path], shown[r.path] = p.AdminGet(r.path).Body, p.AdminGet(r.path+"?reveal=true").Body
		}
	}
	hidden["preview"] = p.Admin("POST", instance("db")+"/preview", `{"parameters":{"region":"VALUE-guess","data":{"tier":"VALUE-guess"}}}`).Want(200).Body
	session := signIn(t, p, harness.AdminToken)
	for _, path := range []string{"/", "/brokers/default", "/instances", "/credentials", instance("db"), instance("db") + "?reveal=true", credential("db", "c")} {
		hidden["/console"+path] = p.Probe("/console"+path, session).Want(200).Body
	}
	shown["console"] = post(t, p, "/console"+instance("db"), "", session).Want(200).Body
	hidden["resync"] = p.Admin("POST", instance("db")+"/resync", "").Want(200).Body
	harness.Lacks(t, "the metrics", string(hidden["metrics"]), `"db"`, "reports", "region")

	b.Finish("db", harness.Succeeded)
	p.Deprovision("db").Want(200)
	for _, path := range []string{instance("db"), instance("db") + "/operations"} {
		hidden["gone "+path] = p.AdminGet(path + "?reveal=true").Body
	}
	p.Stop()
	hidden["the log"] = []byte(p.Logs())

	for what, body := range hidden {
		harness.Lacks(t, what, string(body), append(secrets, "VALUE-")...)
	}
	for what, body := range shown {
		harness.Lacks(t, what, string(body), secrets...)
	}
	for _, what := range []string{"/instances", instance("db"), instance("db") + "/operations", "console"} {
		harness.Holds(t, what, string(shown[what]), "VALUE-applied", "VALUE-withheld", "VALUE-inner", "VALUE-pending")
	}
}
