package aliases_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestUpstreamFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})

	for name, script := range map[string]harness.Script{
		"a 500": harness.ApplyThenReply(500, `{}`), "a 408": harness.ApplyThenReply(408, `{}`),
		"nonsense": harness.ApplyThenReply(201, `<html>`), "nothing": harness.ApplyThenDrop(),
	} {
		s.run("a credential made but answered with "+name+" is unbound unasked", func(t *testing.T, in *instance) {
			in.next(harness.Bind, script)
			in.bind("a", reports).Want(408, 500, 502)
			in.awaitUnbinds(1)
			call := in.last(harness.Unbind)
			harness.Equal(t, "the unbind", call.Binding+" "+call.Query.Get("service_id")+" "+call.Query.Get("plan_id"), in.last(harness.Bind).Binding+" "+harness.ServiceID+" "+harness.PlanSmall)
			in.unbind("a").Want(410)
			in.wantLive(in.bind("a", reports).Want(201).Secret())
		})
	}

	for name, script := range map[string]harness.Script{"a 500": harness.ApplyThenReply(500, `{}`), "a 404": harness.ApplyThenReply(404, `{}`), "nothing": harness.ApplyThenDrop()} {
		s.run("after a last unbind answered with "+name+" the next bind gets a fresh secret", func(_ *testing.T, in *instance) {
			old := in.bind("a", reports).Want(201)
			// The refusal proves nothing about the call before it.
			in.next(harness.Unbind, script, harness.Reply(400, `{}`))
			in.unbind("a").Want(404, 500, 502)
			in.unbind("a").Want(400)
			in.get("a").Want(404)
			in.bind("a", reports).Want(422)
			in.bind("b", `{"keyID":"`+keyID(old)+`"}`).Want(400)
			fresh := in.bind("b", reports).Want(201).Secret()
			in.wantCredentials("revoking:1 live:1")
			in.unbind("a").Want(200)
			in.wantCredentials("live:1")
			in.wantLive(fresh)
		})
	}

	s.run("a refused bind leaves nothing", func(_ *testing.T, in *instance) {
		in.next(harness.Bind, harness.Reply(400, `{"description":"no more policies"}`))
		in.bind("a", reports).Want(400).WantDescription("no more policies")
		in.wantCredentials("")
	})

	s.run("an orphan is unbound until the upstream confirms", func(_ *testing.T, in *instance) {
		in.nextOwn(harness.Unbind, harness.Reply(500, `{}`), harness.Reply(404, `{}`))
		in.next(harness.Bind, harness.ApplyThenReply(500, `{}`))
		in.bind("a", reports).Want(500)
		in.awaitUnbinds(3)
		in.awaitCredentials("")
	})

	s.run("a refused last unbind puts the credential back", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		in.next(harness.Unbind, harness.Reply(422, `{}`))
		in.unbind("a").Want(422)
		in.bind("b", reports).Want(201)
		in.wantCredentials("live:2")
	})

	s.run("a credential that is already gone upstream is unbound all the same", func(t *testing.T, in *instance) {
		id := keyID(in.bind("a", reports).Want(201))
		harness.NewPlatform(t, s.broker.URL).Unbind(in.id, id).Want(200)
		in.unbind("a").Want(200, 410)
		in.wantCredentials("")
	})

	s.run("a bind that meets the last unbind gets a fresh secret", func(_ *testing.T, in *instance) {
		in.bind("a", reports).Want(201)
		hold := in.hold(harness.Unbind)
		unbound := in.unbindLater("a")
		hold.Arrived()
		fresh := in.bind("b", reports).Want(201).Secret()
		hold.Release()
		unbound().Want(200)
		in.wantLive(fresh)
	})

	for _, origin := range []string{"made", "named"} {
		s.run("a "+origin+" credential comes back retired if its name was taken", func(t *testing.T, in *instance) {
			var old string
			if origin == "made" {
				old = in.bind("a", reports).Want(201).Secret()
			} else {
				old = in.name("a")
			}
			hold := in.hold(harness.Unbind)
			unbound := in.unbindLater("a")
			hold.Arrived()
			in.bind("b", reports).Want(201)
			hold.ReleaseWith(harness.Reply(400, `{}`))
			unbound().Want(400)
			in.wantCredentials("retired:1 live:1")
			harness.Equal(t, "the old secret", in.get("a").Want(200).Secret(), old)
		})
	}

	s.run("binds racing last unbinds never get a revoked secret", func(_ *testing.T, in *instance) {
		in.bind("0", reports).Want(201)
		for i := range 25 {
			unbound, bound := in.unbindLater(fmt.Sprint(i)), in.bindLater(fmt.Sprint(i+1))
			unbound().Want(200)
			in.wantLive(bound().Want(201).Secret())
		}
	})

	s.run("a bind that waits takes over from one that fails", func(_ *testing.T, in *instance) {
		hold := in.hold(harness.Bind)
		first := in.bindLater("a")
		hold.Arrived()
		second := in.bindLater("b")
		hold.ReleaseWith(harness.Reply(400, `{}`))
		first().Want(400)
		in.wantLive(second().Want(201).Secret())
	})

	s.run("a bind waits only so long for the first", func(t *testing.T, in *instance) {
		hold := in.hold(harness.Bind)
		first := in.bindLater("a")
		hold.Arrived()
		harness.Equal(t, "the error", in.bind("b", reports).Want(422).Text("error"), "ConcurrencyError")
		hold.Release()
		in.wantLive(first().Want(201).Secret())
	})

	s.run("a platform that hangs up can still clean up", func(t *testing.T, in *instance) {
		ctx, hangUp := context.WithCancel(t.Context())
		hold := in.hold(harness.Bind)
		bound := in.bindLater("a", harness.Context(ctx))
		hold.Arrived()
		hangUp()
		bound()
		unbound := in.unbindLater("a")
		hold.Release()
		unbound().Want(200)
		in.wantLive()
	})
}

func TestCallsThatOutliveTheirLease(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	const lease = time.Minute

	t.Run("a bind answered after its lease is not handed out", func(t *testing.T) {
		in := s.provision(t)
		hold := in.hold(harness.Bind)
		slow := in.bindLater("a")
		hold.Arrived()
		s.advance(lease)
		fresh := in.bind("b", reports).Want(201).Secret()
		hold.Release()
		slow().Want(503)
		harness.Eventually(t, "the late credential to be unbound", func() bool { return len(s.broker.LiveBindings(in.id)) == 1 })
		in.wantLive(fresh)
	})

	t.Run("a bind that lands after a kill is unbound again later", func(t *testing.T) {
		in := s.provision(t)
		hold := in.hold(harness.Bind)
		lost := in.bindLater("a")
		hold.Arrived()
		s.proxy.Kill()
		lost()
		s.proxy.Start()
		s.advance(lease)
		in.awaitUnbinds(1)
		s.broker.WaitCall(harness.Unbind, s.broker.Count(harness.Unbind))
		hold.Release()
		harness.Equal(t, "credentials upstream", len(s.broker.LiveBindings(in.id)), 1)
		s.advance(lateWindow)
		in.awaitUnbinds(2)
		in.awaitCredentials("")
	})

	t.Run("a bind accepted with an unreadable answer is unbound again later", func(t *testing.T) {
		in := s.provision(t)
		in.next(harness.Bind, harness.Reply(202, `<html>`))
		in.bind("a", reports).Want(502)
		in.awaitUnbinds(1)
		s.advance(lateWindow)
		in.awaitUnbinds(2)
		in.awaitCredentials("")
	})

	t.Run("a kill during the last unbind never brings the secret back", func(t *testing.T) {
		in := s.provision(t)
		in.bind("a", reports).Want(201)
		hold := in.hold(harness.Unbind)
		lost := in.unbindLater("a")
		hold.Arrived()
		s.proxy.Kill()
		lost()
		s.proxy.Start()
		s.advance(lease)
		fresh := in.bind("b", reports).Want(201).Secret()
		hold.Release()
		in.unbind("a").Want(200)
		in.wantLive(fresh)
		in.wantCredentials("live:1")
	})
}

func TestNothingUnrecordedIsToldToThePlatform(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	link := harness.NewLink(t, s.proxy.Options.DatabaseURL)
	s.proxy.Options.DatabaseURL = link.URL
	s.proxy.Restart()
	// cutDuring loses the database while the upstream has the call.
	cutDuring := func(hold *harness.Hold, script harness.Script, answer func() harness.Answer) harness.Answer {
		hold.Arrived()
		link.Cut()
		defer link.Restore()
		hold.ReleaseWith(script)
		return answer()
	}

	in := s.provision(t)
	hold := in.hold(harness.Bind)
	harness.Equal(t, "the secret", cutDuring(hold, harness.Script{}, in.bindLater("a")).Want(503).Secret(), "")
	in.awaitUnbinds(1)

	hold = in.hold(harness.Bind)
	cutDuring(hold, harness.Extra(tiedAnswers["volume"]), in.bindLater("b")).Want(400)
	in.awaitUnbinds(2)

	in.bind("c", reports).Want(201)
	hold = in.hold(harness.Unbind)
	cutDuring(hold, harness.Script{}, in.unbindLater("c")).Want(503)
	in.unbind("c").Want(200, 410)
	in.awaitCredentials("")
}
