package aliases_test

import (
	"testing"
	"time"

	osb "github.com/pmorie/go-open-service-broker-client/v2"

	"osbproxy/integration/harness"
)

var pending = harness.GoAsync(harness.Async{})

func TestAsynchronousUpstreams(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{SecretOnce: true})

	for platform, version := range map[string]string{"Cloud Foundry": "2.15", "Service Catalog": "2.14", "Service Manager": "2.13"} {
		s.run(platform+" polls, then fetches with no query", func(t *testing.T, in *instance) {
			const token = "a b&c=d;%2F/é"
			in.next(harness.Bind, harness.GoAsync(harness.Async{Token: token, TellOnce: true}))
			for _, id := range []string{"a", "b"} {
				harness.Equal(t, "the operation", in.bind(id, reports).Want(202).Text("operation"), token)
				harness.Equal(t, "the state", in.poll(id, harness.Operation(token)).Want(200).Text("state"), "in progress")
				in.get(id).Want(404)
			}
			in.finish(harness.Bind, harness.Succeeded)
			in.await("a", "succeeded", harness.Operation(token), harness.Plan(harness.PlanSmall), harness.Service(harness.ServiceID))
			in.await("b", "succeeded")
			for _, id := range []string{"a", "b"} {
				in.wantLive(in.get(id, harness.Plan(""), harness.Service("")).Want(200).Secret())
			}
			in.wantCalls(harness.Bind, 1)
			harness.Equal(t, "the version of our own fetch", in.last(harness.GetBinding).Header.Get("X-Broker-API-Version"), version)
		}, harness.Header("X-Broker-API-Version", version))
	}

	s.run("Korifi repeats the bind and the unbind", func(t *testing.T, in *instance) {
		repeat := func(call func() harness.Answer) (answer harness.Answer) {
			harness.Eventually(t, "an answer other than 202", func() bool { answer = call(); return answer.Status != 202 })
			return answer
		}
		in.next(harness.Bind, harness.GoAsync(harness.Async{Polls: 2}))
		in.bind("a", reports).Want(202)
		in.wantLive(repeat(func() harness.Answer { return in.bind("a", reports) }).Want(200).Secret())
		in.next(harness.Unbind, harness.GoAsync(harness.Async{Polls: 2, Gone: true}))
		in.unbind("a").Want(202)
		repeat(func() harness.Answer { return in.unbind("a") }).Want(200, 410)
		in.wantLive()
		in.wantCalls(harness.Bind, 1)
		in.wantCalls(harness.Unbind, 1)
	}, harness.Field("context", ""))

	s.run("a real client binds and unbinds an alias", func(t *testing.T, in *instance) {
		client, secret := in.platform().Client(), in.bind("a", reports).Want(201).Secret()
		bound, err := client.Bind(&osb.BindRequest{InstanceID: in.id, BindingID: "b", ServiceID: harness.ServiceID, PlanID: harness.PlanSmall, Parameters: map[string]any{"alias": "reports"}})
		if err != nil || bound.Credentials["password"] != secret {
			t.Fatalf("bind: %v, %v", bound, err)
		}
		for range 2 {
			if _, err := client.Unbind(&osb.UnbindRequest{InstanceID: in.id, BindingID: "b", ServiceID: harness.ServiceID, PlanID: harness.PlanSmall}); err != nil {
				t.Fatal(err)
			}
		}
		in.wantCredentials("live:1")
	})

	s.run("a platform that cannot wait gets AsyncRequired", func(t *testing.T, in *instance) {
		in.next(harness.Bind, pending, pending)
		harness.Equal(t, "the upstream's error", in.bind("a", reports, harness.Sync()).Want(422).Text("error"), "AsyncRequired")
		in.bind("a", reports).Want(202)
		harness.Equal(t, "our error", in.bind("b", reports, harness.Sync()).Want(422).Text("error"), "AsyncRequired")
		in.wantCredentials("creating:1")
	})

	s.run("a failure told once reaches every binding, and is cleaned up", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, harness.GoAsync(harness.Async{TellOnce: true, Description: "out of quota"}))
		in.bind("a", reports).Want(202)
		in.bind("b", reports).Want(202)
		in.finish(harness.Bind, harness.FailedButApplied)
		in.await("a", "failed").WantDescription("out of quota")
		in.await("b", "failed").WantDescription("out of quota")
		in.awaitUnbinds(1)
		in.unbind("a").Want(410)
		in.wantLive(in.bind("b", reports).Want(201).Secret())
	})

	s.run("the first binding may leave while the others wait", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, pending)
		in.bind("a", reports).Want(202)
		in.bind("b", reports).Want(202)
		in.unbind("a").Want(200)
		in.finish(harness.Bind, harness.Succeeded)
		in.await("b", "succeeded")
		in.wantLive(in.get("b").Want(200).Secret())
	})

	s.run("a credential that all have left while it is made is unbound", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, pending)
		in.bind("a", reports).Want(202)
		in.finish(harness.Bind, harness.Succeeded)
		in.unbind("a").Want(200)
		in.awaitUnbinds(1)
	})

	s.run("a secret that cannot be fetched fails the bind", func(_ *testing.T, in *instance) {
		refusal := harness.Reply(404, `{}`)
		in.nextOwn(harness.GetBinding, refusal, refusal, refusal)
		in.next(harness.Bind, harness.GoAsync(harness.Async{Polls: 1}))
		in.bind("a", reports).Want(202)
		in.await("a", "failed").WantDescription("GET")
		in.awaitUnbinds(1)
	})

	s.run("a fetch that fails once is tried again", func(_ *testing.T, in *instance) {
		in.nextOwn(harness.GetBinding, harness.Reply(500, `{}`))
		in.next(harness.Bind, harness.GoAsync(harness.Async{Polls: 1, TellOnce: true}))
		in.bind("a", reports).Want(202)
		in.await("a", "succeeded")
		in.wantLive(in.get("a").Want(200).Secret())
	})

	s.run("an answer that turns out to be tied fails the bind", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, harness.Script{Async: &harness.Async{Polls: 1}, Extra: tiedAnswers["log drain"]})
		in.bind("a", reports).Want(202)
		in.await("a", "failed").WantDescription("tied to one app")
		in.awaitUnbinds(1)
	})

	s.run("an unbind under way frees the name", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.next(harness.Unbind, harness.GoAsync(harness.Async{TellOnce: true}))
		in.unbind("a").Want(202)
		in.get("a").Want(404)
		fresh := in.bind("b", reports).Want(201).Secret()
		in.finish(harness.Unbind, harness.Succeeded)
		in.await("a", "succeeded")
		in.await("a", "succeeded")
		in.wantLive(fresh)
		in.wantCredentials("live:1")
	})

	s.run("an unbind that fails can be repeated", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.next(harness.Unbind, harness.GoAsync(harness.Async{Polls: 1, Outcome: harness.Failed}))
		in.unbind("a").Want(202)
		in.await("a", "failed")
		in.wantCredentials("revoking:1")
		in.unbind("a").Want(200)
		in.wantLive()
	})

	s.run("a 404 to an unbind's poll is no success", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.next(harness.Unbind, pending)
		in.nextOwn(harness.PollBinding, harness.Reply(404, `{}`))
		in.unbind("a").Want(202)
		if answer := in.poll("a"); answer.Status != 404 {
			// The proxy's own poll came first.
			in.await("a", "failed")
		}
		in.wantCredentials("revoking:1")
	})
}

func TestOperationsThatNobodyPollsAreFollowed(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	made, removed, forgotten, endless := s.provision(t), s.provision(t), s.provision(t), s.provision(t)
	for _, in := range []*instance{made, forgotten, endless} {
		in.next(harness.Bind, harness.GoAsync(harness.Async{TellOnce: true}))
		in.bind("a", reports).Want(202)
	}
	made.finish(harness.Bind, harness.Succeeded)
	removed.bind("a", reports).Want(201)
	removed.next(harness.Unbind, harness.GoAsync(harness.Async{Polls: 1}))
	removed.unbind("a").Want(202)
	// The one answer that tells the end is lost.
	forgotten.nextOwn(harness.PollBinding, harness.ApplyThenDrop())
	forgotten.finish(harness.Bind, harness.Failed)

	passUntil := func(in *instance, step time.Duration) {
		harness.Eventually(t, in.id+" to have no credential", func() bool {
			s.advance(step)
			time.Sleep(200 * time.Millisecond)
			return in.credentials() == ""
		})
	}
	passUntil(removed, time.Minute)
	passUntil(forgotten, lateWindow)
	forgotten.await("a", "failed").WantDescription("knows neither")
	made.awaitCredentials("live:1")
	endless.wantCredentials("creating:1")

	passUntil(endless, 7*24*time.Hour)
	endless.await("a", "failed").WantDescription("maximum_polling_duration")
}
