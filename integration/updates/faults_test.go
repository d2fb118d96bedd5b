package updates_test

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

// pastLease is longer than the lease of a call with the default timeout.
const pastLease = 61 * time.Second

func TestRevertAfterKillReachesBrokerFromAnotherReplica(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	other := s.through(s.proxy.Replica())
	s.create(standard)
	provision := s.b.Hold(harness.Provision)
	go func() { _, _ = s.Try.Provision("half-made", standard) }() // the kill cuts it
	provision.Arrived()
	hold, status := s.inFlight(`{"size":20}`)
	s.proxy.Kill()
	harness.Equal(t, "the status", status(), 0)
	hold.Release()
	provision.Release()

	s.advance(pastLease)
	harness.Eventually(t, "the other replica to account for the call", func() bool { return other.history().Text("items", "0", "state") == "uncertain" })
	other.forwards(standard, `{"size":10}`)
	other.brokerHolds(standard)
	other.Deprovision("half-made").Want(200)
	harness.Equal(t, "the broker has the orphan", s.b.Has("half-made"), false)
}

func TestWriterThatOutlivesItsLeaseIsFenced(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	s.create(standard)
	hold, status := s.inFlight(`{"size":20}`)
	s.advance(pastLease)
	s.forwards(`{"size":30}`, `{"size":30}`)
	hold.Release()
	harness.Equal(t, "the late call's status", status(), 200)
	s.wantKey("size", "uncertain", `30`)
	s.forwards(`{"size":30}`, `{"size":30}`)
}

func TestWithoutPostgresNothingIsChangedAndServiceResumes(t *testing.T) {
	t.Parallel()
	link := harness.NewLink(t, testdb.New(t))
	s := alone(t, scenario{}, harness.ProxyOptions{DatabaseURL: link.URL})
	s.create(standard)
	link.Cut()
	for _, a := range []harness.Answer{
		s.Provision("new", standard), s.Update(id, `{"size":20}`), s.Update(id, ""), s.Deprovision(id),
		s.Bind(id, "app", ""), s.Bind(id, "app", `{"alias":"a"}`), s.Unbind(id, "app"),
	} {
		harness.Equal(t, "has Retry-After", a.Want(503).Header.Get("Retry-After") != "", true)
	}
	harness.Equal(t, "changes that reached the broker", s.b.Count(harness.Provision, harness.Update, harness.Deprovision, harness.Bind, harness.Unbind), 1)
	s.Catalog().Want(200)
	s.proxy.Probe("/readyz").Want(503)

	link.Restore()
	harness.Eventually(t, "readiness", func() bool { return s.proxy.Probe("/readyz").Status == 200 })
	s.forwards(`{"size":20,"backups":true}`, `{"size":20}`)
}

func TestAnswerSurvivesLosingPostgresAfterTheCall(t *testing.T) {
	t.Parallel()
	database := testdb.New(t)
	link := harness.NewLink(t, database)
	s := alone(t, scenario{}, harness.ProxyOptions{DatabaseURL: link.URL})
	s.create(standard)
	answerWithoutPostgres := func(parameters string, script harness.Script, want int) {
		hold, status := s.inFlight(parameters)
		link.Cut()
		hold.ReleaseWith(script)
		harness.Equal(t, "the status", status(), want)
	}
	recorded := func(state string) {
		link.Restore()
		harness.Eventually(t, "the outcome to be recorded", func() bool {
			return harness.SQL(t, database, `SELECT state FROM operations ORDER BY id DESC LIMIT 1`)[0][0] == state
		})
	}

	answerWithoutPostgres(`{"size":20}`, harness.Script{}, 200)
	recorded("succeeded")
	s.forwards(`{"size":20}`, nothing)

	answerWithoutPostgres(`{"size":30}`, harness.GoAsync(harness.Async{Token: "t", Polls: 1}), 202)
	recorded("pending")
	s.polls("succeeded", harness.Operation("t"))
	s.wantKey("size", "applied", `30`)

	// If the replica dies before Postgres is back, the intent is all that is left.
	answerWithoutPostgres(`{"size":40}`, harness.Script{}, 200)
	s.proxy.Kill()
	link.Restore()
	s.proxy.Start()
	s.advance(pastLease)
	s.forwards(`{"size":30}`, `{"size":30}`)
}

func TestSigtermLetsACallInFlightFinish(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	s.create(standard)
	hold, status := s.inFlight(`{"size":20}`)
	s.proxy.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the listener to close", func() bool {
		_, err := s.Try.Catalog()
		return err != nil
	})
	hold.Release()
	harness.Equal(t, "the status", status(), 200)
	harness.Equal(t, "the exit code", s.proxy.Wait(), 0)
	s.proxy.Start()
	s.wantKey("size", "applied", `20`)
}

func TestRestoredBackupIsDistrusted(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{policy: "empty_update: skip"}, harness.ProxyOptions{})
	s.create(standard)
	secret := s.Bind(id, "app", `{"alias":"a"}`).Want(201).Secret()
	s.begins(harness.Async{}, `{"size":20}`)
	s.proxy.Stop()
	// The backup knows nothing of this.
	s.b.Finish(id, harness.Succeeded)
	s.b.Seed(id, harness.PlanSmall, `{"region":"eu","size":30,"backups":false}`)

	result := harness.Run(t, s.proxy.Env(), "restored")
	harness.Equal(t, "the exit code", result.Code, 0)
	s.proxy.Start()
	s.wantState("ready")
	s.wantRecorded("state", `"uncertain"`)
	s.forwards(standard, `{"size":10,"backups":true}`)
	s.brokerHolds(standard)
	s.wantKey("size", "applied", `10`)

	harness.Equal(t, "the credential", s.admin(200, http.MethodGet, "/instances/db/credentials", "").Text("items", "0", "state"), "retired")
	s.Unbind(id, "app").Want(200)
	harness.Equal(t, "the secret still works", s.b.IsLive(secret), true)
}

func TestReplicasStartAtOnceAndShareBackgroundWork(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	opts := harness.ProxyOptions{Broker: b, DatabaseURL: testdb.New(t)}
	var replicas [3]*harness.Proxy
	for i := range replicas {
		replicas[i] = harness.NewProxy(t, opts)
		replicas[i].Launch()
	}
	for _, p := range replicas {
		p.WaitReady()
	}
	const instances = 12
	for i := range instances {
		b.Next(harness.Provision, harness.GoAsync(harness.Async{Polls: 1}))
		replicas[i%len(replicas)].Provision(fmt.Sprint("db", i), standard).Want(202)
	}
	// Less than a claim lasts, so that none is taken over.
	harness.AdvanceClock(t, opts.DatabaseURL, 6*time.Second)
	harness.Eventually(t, "every provision to be followed", func() bool { return len(replicas[0].AdminGet("/instances?state=ready").Items()) == instances })
	harness.Equal(t, "polls", b.Count(harness.Poll), instances)
}

func TestPruningTakesOldHistoryAndNothingInUse(t *testing.T) {
	t.Parallel()
	s := alone(t, scenario{}, harness.ProxyOptions{})
	s.create(standard)
	s.Provision("deleted", standard).Want(201)
	s.Deprovision("deleted").Want(200)
	s.proxy.Stop()
	database := s.proxy.Options.DatabaseURL
	// More than two batches.
	harness.SQL(t, database, `INSERT INTO operations (id, broker_id, instance_id, kind, state, upstream_status, reason, plan_id, binding_id, credential_id, ended_at, facts)
		SELECT lpad(to_hex(n), 32, '0')::uuid, broker_id, instance_id, kind, state, upstream_status, reason, plan_id, binding_id, credential_id, ended_at, facts
		FROM operations, generate_series(1, 2500) n WHERE instance_id = 'db'`)
	s.advance(88 * 24 * time.Hour)
	s.proxy.Start()
	s.forwards(`{"backups":false}`, `{"backups":false}`)
	s.begins(harness.Async{}, `{"size":20}`)
	s.advance(3 * 24 * time.Hour)
	s.proxy.Restart()

	harness.Eventually(t, "the old history to go", func() bool {
		left := harness.SQL(t, database, `SELECT (SELECT count(*) FROM operations), (SELECT count(*) FROM instances)`)[0]
		return left[0] == "2" && left[1] == "1"
	})
	s.b.Finish(id, harness.Succeeded)
	s.forwards(`{"region":"eu","size":20,"backups":false}`, nothing)
}
