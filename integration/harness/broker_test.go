package harness

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"syscall"
	"testing"
)

func direct(t testing.TB, opts BrokerOptions) (*Broker, *Platform) {
	b := NewBroker(t, opts)
	return b, NewPlatform(t, b.URL+"/prefix")
}

func TestBrokerHoldsInstancesAndRecordsCalls(t *testing.T) {
	b, p := direct(t, BrokerOptions{Strict: true, Retrievable: true})
	const id, first = "a/b c", `{"region":"eu","size":9007199254740993}`
	p.Provision(id, first, Basic(Username, "wrong")).Want(401)
	p.Provision(id, first).Want(201)
	p.Provision(id, first).Want(200)
	p.Provision(id, `{}`).Want(409)
	p.Update(id, `{"region":"eu"}`).Want(400).WantDescription("region")
	p.Update(id, `{"data":{"edition":"x"}}`).Want(400).WantDescription("data.edition")
	p.Update(id, `{"backups":true}`, Plan(PlanLarge)).Want(200)
	SameJSON(t, p.GetInstance(id).Want(200).Body,
		`{"service_id":"service-db","plan_id":"plan-large","parameters":{"region":"eu","size":9007199254740993,"backups":true}}`)
	if c := b.Last(Update); c.Path != "/prefix/v2/service_instances/a%2Fb%20c" || c.Instance != id || b.Count(Update) != 3 {
		t.Errorf("recorded %+v", c)
	}
	p.Deprovision(id).Want(200)
	p.Deprovision(id).Want(410)
	if catalog, err := p.Client().GetCatalog(); err != nil || len(catalog.Services[0].Plans) != 3 {
		t.Errorf("the client read %+v, %v", catalog, err)
	}
}

func TestBrokerCanResetOmittedKeys(t *testing.T) {
	b, p := direct(t, BrokerOptions{ResetOmitted: true})
	b.Seed("i", PlanFree, `{"a":1,"b":1}`)
	p.Update("i", `{"a":2}`).Want(200)
	SameJSON(t, b.Instance("i").Parameters, `{"a":2}`)
	p.GetInstance("i").Want(404)
}

func TestSecretsLiveUntilUnbindOrDeprovision(t *testing.T) {
	b, p := direct(t, BrokerOptions{SecretOnce: true})
	p.Provision("i", "").Want(201)
	b.Next(Bind, Extra(`{"syslog_drain_url":"x"}`))
	one, two := p.Bind("i", "1", "").Want(201).Secret(), p.Bind("i", "2", "").Want(201).Secret()
	SameJSON(t, p.Bind("i", "1", "").Want(200).Body, `{"syslog_drain_url":"x"}`)
	p.Bind("i", "1", `{"role":"other"}`).Want(409)
	p.Unbind("i", "1").Want(200)
	p.Unbind("i", "1").Want(410)
	SameJSON(t, []bool{b.IsLive(one), b.IsLive(two)}, `[false,true]`)
	p.Deprovision("i").Want(200)
	SameJSON(t, b.IsLive(two), `false`)
}

func TestScriptsSayWhetherACallAppliesAndHowItIsAnswered(t *testing.T) {
	for name, c := range map[string]struct {
		script Script
		status int
		size   string
	}{
		"reply":            {Reply(503, `{}`), 503, "1"},
		"apply then reply": {ApplyThenReply(500, `{}`), 500, "2"},
		"drop":             {Drop(), 0, "1"},
		"apply then drop":  {ApplyThenDrop(), 0, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			b, p := direct(t, BrokerOptions{})
			b.Seed("i", PlanSmall, `{"size":1}`)
			b.Next(Update, c.script)
			if a, err := p.Try.Update("i", `{"size":2}`); a.Status != c.status || (err != nil) != (c.status == 0) {
				t.Errorf("got %v, %v", a, err)
			}
			SameJSON(t, b.Instance("i").Parameters["size"], c.size)
			p.Update("i", "").Want(200)
		})
	}
}

func TestHeldCallLandsAfterItsCallerHasGone(t *testing.T) {
	b, p := direct(t, BrokerOptions{})
	b.Seed("i", PlanSmall, "")
	hold := b.Hold(Update)
	ctx, hangUp := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := p.Try.Update("i", `{"size":2}`, Context(ctx))
		failed <- err
	}()
	SameJSON(t, hold.Arrived().Parameters(), `{"size":2}`)
	hangUp()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	p.Update("i", `{"size":3}`).Want(200)
	SameJSON(t, b.WaitCall(Update, 2).Parameters(), `{"size":3}`)
	hold.Release()
	SameJSON(t, b.Instance("i").Parameters, `{"size":2}`)
}

func TestAsynchronousChangeIsMadeWhenItEnds(t *testing.T) {
	b, p := direct(t, BrokerOptions{})
	b.Hook(func(Call) Script { return GoAsync(Async{Polls: 2, TellOnce: true, RetryAfter: "7"}) })
	p.Provision("i", "", Sync()).Want(422)
	op := Operation(p.Provision("i", "").Want(202).Text("operation"))
	p.Provision("i", "").Want(202)
	p.Update("i", "").Want(422)
	first := p.Poll("i", op)
	SameJSON(t, []any{first.Text("state"), first.Header.Get("Retry-After"), b.Has("i")}, `["in progress","7",false]`)
	SameJSON(t, []any{p.Poll("i", op).Text("state"), b.Has("i")}, `["succeeded",true]`)
	p.Poll("i", op).Want(404)

	for outcome, want := range map[Outcome]string{Failed: `{}`, FailedButApplied: `{"size":2}`} {
		b.Seed("i", PlanSmall, "")
		b.Next(Update, GoAsync(Async{NoToken: true}))
		SameJSON(t, p.Update("i", `{"size":2}`).Want(202).Body, `{}`)
		b.Finish("i", outcome)
		SameJSON(t, p.Poll("i").Body, `{"state":"failed"}`)
		SameJSON(t, b.Instance("i").Parameters, want)
	}

	p.Bind("i", "b", "").Want(202)
	p.GetBinding("i", "b").Want(404)
	b.FinishBinding("i", "b", Succeeded)
	secret := p.GetBinding("i", "b").Want(200).Secret()
	b.Next(Unbind, GoAsync(Async{Polls: 1, Gone: true}))
	p.Unbind("i", "b").Want(202)
	SameJSON(t, b.IsLive(secret), `true`)
	p.PollBinding("i", "b").Want(410)
	SameJSON(t, b.IsLive(secret), `false`)
}

func TestBrokerComesBackOnItsPortWithItsState(t *testing.T) {
	b := NewBroker(t, BrokerOptions{TLS: true})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(b.CA()))
	p := NewPlatform(t, b.URL, Via(&http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}))
	p.Provision("i", "").Want(201)
	b.Down()
	if _, err := p.Try.Catalog(); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v, want a refused connection", err)
	}
	b.Up()
	p.Provision("i", "").Want(200)
}

func BenchmarkHookedUpdate(b *testing.B) {
	broker, p := direct(b, BrokerOptions{Strict: true})
	broker.Seed("i", PlanSmall, "")
	broker.Hook(func(Call) Script { return Script{} })
	for b.Loop() {
		p.Update("i", `{"size":2}`).Want(200)
	}
}
