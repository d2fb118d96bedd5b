package aliases_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestNamingAnExistingBinding(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{Retrievable: true})

	s.run("the owner unbinds twice, and its aliases keep the credential", func(t *testing.T, in *instance) {
		secret := in.bind("owner", "").Want(201).Secret()
		in.admin(http.MethodPut, "/credentials/owner", `{"name":"reports"}`, 201)
		in.admin(http.MethodPut, "/credentials/owner", `{"name":"reports"}`, 200)
		harness.Equal(t, "the alias's secret", in.bind("a", reports).Want(201).Secret(), secret)
		harness.Equal(t, "the owner's repeat", in.bind("owner", "").Want(200).Secret(), secret)
		harness.Equal(t, "the bindings listed", len(in.admin(http.MethodGet, "/bindings", "", 200).Items()), 2)

		in.unbind("owner").Want(200)
		in.unbind("owner").Want(410)
		in.get("owner").Want(404)
		in.bind("owner", "").Want(409)
		in.wantLive(secret)
		in.unbind("a").Want(200)
		in.wantLive()
	})

	s.run("the owner keeps it when its aliases leave", func(_ *testing.T, in *instance) {
		secret := in.name("owner")
		in.bind("a", reports).Want(201)
		in.unbind("a").Want(200)
		in.wantLive(secret)
		in.unbind("owner").Want(200)
		in.wantLive()
	})

	s.run("the instance may be older than the proxy too", func(t *testing.T, _ *instance) {
		in := s.unknown(t)
		s.broker.Seed(in.id, harness.PlanSmall, "")
		secret := s.broker.SeedBinding(in.id, "a/b c")
		in.admin(http.MethodPut, credentialPath("a/b c"), `{"name":"reports"}`, 201)
		harness.Equal(t, "the secret", in.bind("a", reports).Want(201).Secret(), secret)
		in.unbind("a/b c").Want(200)
		in.unbind("a").Want(200)
		in.wantLive()
	})

	s.run("what cannot be shared is refused", func(_ *testing.T, in *instance) {
		in.name("old")
		in.bind("a", reports).Want(201)
		in.admin(http.MethodPut, "/credentials/old", `{"name":"other"}`, 409)
		in.admin(http.MethodPut, "/credentials/a", `{"name":"other"}`, 409)
		for _, body := range []string{
			`{"name":"not-upstream"}`, `{}`, `{"name":""}`, `{"name":"x","response":{"password":"p"}}`,
			`{"name":"x","response":{"credentials":{"credhub-ref":"/c"}}}`,
		} {
			in.admin(http.MethodPut, "/credentials/other", body, 400)
		}
		in.wantCredentials("live:2")
	})
}

func TestRotationAndRevocation(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})

	s.run("a retired credential serves its bindings and takes no new ones", func(t *testing.T, in *instance) {
		old := in.bind("a", reports).Want(201)
		for range 2 {
			in.admin(http.MethodPost, credentialPath(keyID(old))+"/retire", "", 200)
		}
		in.bind("b", `{"keyID":"`+keyID(old)+`"}`).Want(400).WantDescription("retired")
		fresh := in.bind("b", reports).Want(201).Secret()
		harness.Equal(t, "the old binding's secret", in.get("a").Want(200).Secret(), old.Secret())
		in.wantLive(old.Secret(), fresh)
		in.unbind("a").Want(200)
		in.wantLive(fresh)
		in.admin(http.MethodPost, credentialPath(keyID(old))+"/retire", "", 404)
	})

	s.run("all who rotate share one successor", func(t *testing.T, in *instance) {
		const reader = `{"alias":"reports","role":"reader"}`
		old := in.bind("a", reader).Want(201)
		in.bind("b", reader).Want(201)
		fresh := in.rotate("a2", "a").Want(201).Secret()
		harness.SameJSON(t, in.last(harness.Bind).JSON("predecessor_binding_id"), `"`+keyID(old)+`"`)
		in.unbind("a").Want(200)
		harness.Equal(t, "the second rotation", in.rotate("b2", "b").Want(201).Secret(), fresh)
		harness.Equal(t, "its repeat", in.rotate("b2", "b").Want(200).Secret(), fresh)
		harness.Equal(t, "a new bind", in.bind("c", reader).Want(201).Secret(), fresh)
		in.wantCredentials("retired:1 live:3")
		in.unbind("b").Want(200)
		in.wantLive(fresh)
	})

	s.run("a rotation never joins a name that now grants more", func(t *testing.T, in *instance) {
		old := in.bind("a", `{"alias":"reports","role":"reader"}`).Want(201)
		in.bind("b", reports).Want(201)
		in.admin(http.MethodPost, credentialPath(keyID(old))+"/retire", "", 200)
		writer := in.bind("c", `{"alias":"reports","role":"writer"}`).Want(201).Secret()
		fresh := in.rotate("a2", "a").Want(201).Secret()
		harness.Equal(t, "the second rotation", in.rotate("b2", "b").Want(201).Secret(), fresh)
		in.wantLive(old.Secret(), writer, fresh)
	})

	s.run("the rotation of a plain binding goes as it is", func(t *testing.T, in *instance) {
		in.bind("a", "").Want(201)
		in.rotate("a2", "a").Want(201)
		harness.SameJSON(t, in.last(harness.Bind).Body, `{"predecessor_binding_id":"a"}`)
		in.wantCredentials("")
	})

	s.run("revoking under bindings takes force", func(_ *testing.T, in *instance) {
		old := in.bind("a", reports).Want(201)
		in.bind("b", reports).Want(201)
		in.admin(http.MethodDelete, credentialPath(keyID(old)), "", 409)
		in.wantLive(old.Secret())
		in.admin(http.MethodDelete, credentialPath(keyID(old))+"?force=true", "", 204)
		in.wantLive()
		in.get("a").Want(404)
		fresh := in.bind("c", reports).Want(201).Secret()
		in.unbind("a").Want(410)
		in.unbind("b").Want(410)
		in.wantLive(fresh)
	})

	s.run("a revocation that fails goes on in the background", func(_ *testing.T, in *instance) {
		id := keyID(in.bind("a", reports).Want(201))
		in.nextOwn(harness.Unbind, harness.Reply(500, `{}`), harness.GoAsync(harness.Async{Polls: 1}))
		in.admin(http.MethodDelete, credentialPath(id)+"?force=true", "", 202)
		in.awaitUnbinds(2)
	})
}

func TestExpiryRetiresACredential(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	at := func(d time.Duration) string { return time.Now().Add(d).UTC().Format("2006-01-02T15:04:05.0Z") }
	expires := map[*instance]bool{}
	for metadata, soon := range map[string]bool{
		fmt.Sprintf(`{"renew_before":%q,"expires_at":%q}`, at(time.Hour), at(100*time.Hour)):  true,
		fmt.Sprintf(`{"expires_at":%q}`, at(time.Hour)):                                       true,
		fmt.Sprintf(`{"renew_before":%q,"expires_at":"0001-01-01T00:00:00Z"}`, at(time.Hour)): true,
		fmt.Sprintf(`{"expires_at":%q}`, at(100*time.Hour)):                                   false,
		`{"expires_at":"9999-12-31T23:59:59-05:00"}`:                                          false,
		`{"expires_at":"soon"}`: false,
	} {
		in := s.provision(t)
		in.next(harness.Bind, harness.Extra(`{"metadata":`+metadata+`}`))
		in.bind("a", reports).Want(201)
		in.bind("b", reports).Want(201)
		expires[in] = soon
	}
	s.advance(2 * time.Hour)
	for in, soon := range expires {
		in.bind("c", reports).Want(201)
		in.wantCredentials(map[bool]string{true: "retired:2 live:1", false: "live:3"}[soon])
	}
}

func TestDeprovisioning(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	madeAgain := func(in *instance) {
		in.t.Helper()
		in.platform().Provision(in.id, "").Want(201)
		in.wantLive(in.bind("new", reports).Want(201).Secret())
	}

	s.run("an instance takes its credentials with it", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.bind("b", reports).Want(201)
		in.platform().Deprovision(in.id).Want(200)
		in.wantCredentials("")
		in.unbind("a").Want(410)
		in.bind("c", reports).Want(400).WantDescription("deprovisioned")
		madeAgain(in)
		in.unbind("b").Want(410)
		in.wantCredentials("live:1")
	})

	s.run("deleted with a 500", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.next(harness.Deprovision, harness.ApplyThenReply(500, `{}`))
		in.platform().Deprovision(in.id).Want(500)
		in.bind("b", reports).Want(404)
		madeAgain(in)
		in.wantCredentials("live:1")
	})

	s.run("deleted asynchronously and never polled", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.next(harness.Deprovision, pending)
		in.platform().Deprovision(in.id).Want(202)
		in.bind("b", reports).Want(422)
		s.broker.Finish(in.id, harness.Succeeded)
		madeAgain(in)
	})

	s.run("deleted behind the proxy's back", func(t *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		harness.NewPlatform(t, s.broker.URL).Deprovision(in.id).Want(200)
		madeAgain(in)
	})

	s.run("a bind that lands on the instance made again is unbound", func(_ *testing.T, in *instance) {
		hold := in.hold(harness.Bind)
		slow := in.bindLater("a")
		hold.Arrived()
		in.platform().Deprovision(in.id).Want(200)
		in.platform().Provision(in.id, "").Want(201)
		hold.Release()
		slow().Want(503)
		in.awaitUnbinds(1)
	})

	s.run("an instance with credentials cannot be forgotten", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.admin(http.MethodDelete, "", "", 409)
		in.unbind("a").Want(200)
		in.admin(http.MethodDelete, "", "", 204)
	})
}
