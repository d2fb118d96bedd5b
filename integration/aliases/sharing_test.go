package aliases_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"osbproxy/integration/harness"
)

func TestThousandBindsMakeOneCredential(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	replicas := []*harness.Proxy{s.proxy, s.proxy.Replica()}
	in := s.provision(t)
	each := func(apps []int, call func(p *harness.Caller, id string) (harness.Answer, error), status int) {
		var group errgroup.Group
		group.SetLimit(50)
		for _, app := range apps {
			group.Go(func() error {
				answer, err := call(replicas[app%2].Try, fmt.Sprint("app-", app))
				if live := s.broker.LiveBindings(in.id); err == nil && (answer.Status != status || len(live) != 1 || status == 201 && answer.Secret() != live[0].Secret) {
					err = fmt.Errorf("%v, with %d credentials upstream", answer, len(live))
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	random := rand.New(rand.NewPCG(5, 5))

	each(random.Perm(1000), func(p *harness.Caller, id string) (harness.Answer, error) { return p.Bind(in.id, id, reports) }, 201)
	in.wantCalls(harness.Bind, 1)
	in.wantCredentials("live:1000")

	order := random.Perm(1000)
	each(order[1:], func(p *harness.Caller, id string) (harness.Answer, error) { return p.Unbind(in.id, id) }, 200)
	in.wantCalls(harness.Unbind, 0)
	in.unbind(fmt.Sprint("app-", order[0])).Want(200)
	in.wantCalls(harness.Unbind, 1)
	in.wantLive()
	in.wantCredentials("")
}

func TestSharing(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{SecretOnce: true})

	s.run("the upstream sees neither our keys nor the platform's ID", func(t *testing.T, in *instance) {
		first := in.bind("a", `{"alias":"reports","role":"reader"}`, harness.Field("x-vendor", `1.50`)).Want(201)
		call := in.last(harness.Bind)
		harness.SameJSON(t, call.Parameters(), `{"role":"reader"}`)
		harness.Equal(t, "the upstream's ID", call.Binding, keyID(first))
		if call.Binding == "a" || !strings.Contains(string(call.Body), `1.50`) {
			t.Errorf("the upstream got %s %s", call.Path, call.Body)
		}
		in.unbind("a").Want(200)
		harness.Equal(t, "the ID unbound", in.last(harness.Unbind).Binding, keyID(first))
	})

	s.run("a secret given once is replayed whole, digit for digit", func(t *testing.T, in *instance) {
		in.next(harness.Bind, harness.Extra(`{"x":[1234567890,9007199254740993],"metadata":{"own":"kept"}}`))
		first := in.bind("a", reports).Want(201)
		want := fmt.Sprintf(`{"credentials":{"password":%q},"x":[1234567890,9007199254740993],"metadata":{"own":"kept","keyID":%q}}`, first.Secret(), keyID(first))
		for _, answer := range []harness.Answer{first, in.bind("b", reports).Want(201), in.bind("b", reports).Want(200), in.get("b").Want(200)} {
			harness.SameJSON(t, answer.Body, want)
		}
		in.await("b", "succeeded")
		in.wantCalls(harness.Bind, 1)
		in.wantCalls(harness.GetBinding, 0)
		in.wantLive(first.Secret())
	})

	s.run("a repeat that differs is a conflict", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.bind("a", `{"alias":"other"}`).Want(409)
		in.bind("a", "").Want(409)
		in.bind("a", reports, harness.Field("bind_resource", `{"app_guid":"another"}`)).Want(409)
		in.wantCalls(harness.Bind, 1)
	})

	s.run("a repeated unbind counts once", func(_ *testing.T, in *instance) {
		secret := in.bind("a", reports).Want(201).Secret()
		in.bind("b", reports).Want(201)
		in.unbind("a").Want(200)
		in.unbind("a").Want(410)
		in.get("a").Want(404)
		in.wantLive(secret)
	})

	s.run("the same bind twice at once is one binding", func(t *testing.T, in *instance) {
		first, second := in.bindLater("a"), in.bindLater("a")
		a, b := first().Want(200, 201), second().Want(200, 201)
		harness.Equal(t, "the statuses added up", a.Status+b.Status, 200+201)
		in.wantLive(a.Secret())
		harness.Equal(t, "the secret", b.Secret(), a.Secret())
		in.wantCredentials("live:1")
	})

	s.run("a reader never gets a writer's secret", func(t *testing.T, in *instance) {
		secret := in.bind("a", `{"alias":"reports","role":"writer","n":1}`).Want(201).Secret()
		refusal := in.bind("b", `{"alias":"reports","role":"reader","n":1}`).Want(400).WantDescription("parameters differ")
		if strings.Contains(string(refusal.Body), "writer") {
			t.Errorf("the refusal gives a value away: %v", refusal)
		}
		in.bind("b", `{"alias":"reports","role":"writer"}`).Want(400)
		harness.Equal(t, "with equal parameters", in.bind("b", `{"n":1.0,"role":"writer","alias":"reports"}`).Want(201).Secret(), secret)
		harness.Equal(t, "with none", in.bind("c", reports).Want(201).Secret(), secret)
	})

	s.run("keyID picks one of two credentials of a name", func(t *testing.T, in *instance) {
		secrets := map[string]string{"old-1": in.name("old-1"), "old-2": in.name("old-2")}
		in.bind("a", reports).Want(400).WantDescription("old-1", "old-2", "keyID")
		for id, secret := range secrets {
			harness.Equal(t, "with the alias", in.bind("a-"+id, `{"alias":"reports","keyID":"`+id+`"}`).Want(201).Secret(), secret)
			harness.Equal(t, "without it", in.bind("b-"+id, `{"keyID":"`+id+`"}`).Want(201).Secret(), secret)
		}
		in.wantCalls(harness.Bind, 0)
	})

	s.run("keyID reaches no other name, instance or plain binding", func(t *testing.T, in *instance) {
		id := keyID(in.bind("a", reports).Want(201))
		in.bind("plain", "").Want(201)
		in.bind("b", `{"alias":"other","keyID":"`+id+`"}`).Want(400).WantDescription("keyID")
		in.bind("b", `{"alias":"reports","keyID":"unknown"}`).Want(400)
		in.bind("b", `{"keyID":"plain"}`).Want(400)
		other := s.provision(t)
		other.bind("b", `{"alias":"reports","keyID":"`+id+`"}`).Want(400)
		other.wantLive(other.bind("b", reports).Want(201).Secret())
	})

	s.run("a credential's own ID is never forwarded", func(_ *testing.T, in *instance) {
		first := in.bind("a", reports).Want(201)
		id := keyID(first)
		in.bind(id, "").Want(409)
		in.get(id).Want(404)
		in.unbind(id).Want(410)
		in.poll(id).Want(410)
		in.platform().Do(http.MethodDelete, "/v2/service_instances/"+in.id+"/service_bindings/"+id+"/", "").Want(400, 404, 410)
		for _, kind := range []harness.Kind{harness.GetBinding, harness.Unbind, harness.PollBinding, harness.Other} {
			in.wantCalls(kind, 0)
		}
		in.wantLive(first.Secret())
	})

	s.run("a binding without our keys goes as it is", func(t *testing.T, in *instance) {
		harness.Equal(t, "keyID", keyID(in.bind("a", `{"Alias":"reports"}`).Want(201)), "")
		harness.Equal(t, "the upstream's ID", in.last(harness.Bind).Binding, "a")
		in.wantCredentials("")
		in.unbind("a").Want(200)
		in.wantLive()
	})

	s.run("a bad name gets a 400 that says why", func(_ *testing.T, in *instance) {
		for _, key := range []string{"alias", "keyID"} {
			for value, why := range map[string]string{
				`""`: "empty", `7`: "string", `null`: "string", `["a"]`: "string", `{}`: "string", `true`: "string",
				`"a\u0000b"`: "NUL", strconv.Quote(strings.Repeat("é", 256)): "255",
			} {
				in.bind("a", fmt.Sprintf(`{%q:%s}`, key, value)).Want(400).WantDescription(key, why)
			}
		}
		in.wantCalls(harness.Bind, 0)
	})

	s.run("names are exact text, and never a path or a label", func(t *testing.T, in *instance) {
		names := []string{"reports", "Reports", "reports ", "r\u00e9", "re\u0301", "報告", "../../x?y#z", "'; DROP TABLE credentials; --", "%", strings.Repeat("𝒳", 255)}
		var secrets []string
		for i, name := range names {
			parameters := `{"alias":"` + name + `"}`
			first := in.bind(fmt.Sprint("a", i), parameters).Want(201)
			harness.Equal(t, "the path", in.last(harness.Bind).Path, "/v2/service_instances/"+in.id+"/service_bindings/"+keyID(first))
			harness.Equal(t, name, in.bind(fmt.Sprint("b", i), parameters).Want(201).Secret(), first.Secret())
			secrets = append(secrets, first.Secret())
		}
		in.wantLive(secrets...)
		if metrics := string(s.proxy.Probe("/metrics").Body); !strings.Contains(metrics, "osbproxy_") || strings.Contains(metrics, "報告") {
			t.Errorf("the metrics are:\n%s", metrics)
		}
	})

	s.run("no secret shows in the database, the log or the admin API", func(t *testing.T, in *instance) {
		in.bind("a", `{"alias":"reports","role":"private-value"}`).Want(201)
		in.name("old")
		in.bind("plain", "").Want(201)
		seen := in.bind("b", reports).Want(400).String() + harness.Dump(t, s.proxy.Options.DatabaseURL) + s.proxy.Logs()
		for _, path := range []string{"/credentials", "/bindings", "/operations"} {
			seen += string(in.admin(http.MethodGet, path, "", 200).Body)
		}
		harness.Equal(t, "a parameter shows", strings.Contains(seen, "private-value"), false)
		seen += string(in.admin(http.MethodGet, "/operations?reveal=true", "", 200).Body)
		for _, made := range s.broker.LiveBindings(in.id) {
			harness.Equal(t, "the secret of "+made.ID+" shows", strings.Contains(seen, made.Secret), false)
		}
	})

	for name, answer := range tiedAnswers {
		s.run("a "+name+" is not shared, and is unbound", func(_ *testing.T, in *instance) {
			in.next(harness.Bind, harness.Extra(answer))
			in.bind("a", reports).Want(400).WantDescription("tied to one app")
			in.awaitUnbinds(1)
			in.awaitCredentials("")
		})
	}

	s.run("a bind for a route joins nothing", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.bind("b", reports, harness.Field("bind_resource", `{"route":"app.example.com"}`)).Want(400).WantDescription("route")
		in.wantCredentials("live:1")
	})
}

var tiedAnswers = map[string]string{
	"route service":     `{"route_service_url":"https://route.example.com"}`,
	"volume":            `{"volume_mounts":[{"driver":"nfs"}]}`,
	"log drain":         `{"syslog_drain_url":"syslog://logs.example.com"}`,
	"CredHub reference": `{"credentials":{"credhub-ref":"/c/broker/db/app"}}`,
}
