package operations

import (
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestMigrateNeedsNoKeyAndChangesNothingTheSecondTime(t *testing.T) {
	t.Parallel()
	url := testdb.New(t)
	env := []string{"OSBPROXY_DATABASE_URL=" + url}
	said := run(t, env, "migrate", 0)
	harness.Holds(t, "the text", said, "format version "+harness.SQL(t, url, `SELECT max(version_id) FROM osbproxy_migrations`)[0][0])
	before := harness.Dump(t, url)
	run(t, env, "migrate", 0, said)
	if after := harness.Dump(t, url); after != before {
		t.Errorf("the database went from\n%s\nto\n%s", before, after)
	}
}

func TestReplicasStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	opts := harness.ProxyOptions{Broker: b, DatabaseURL: testdb.New(t)}
	replicas := []*harness.Proxy{harness.NewProxy(t, opts), harness.NewProxy(t, opts), harness.NewProxy(t, opts)}
	for _, p := range replicas {
		p.Launch()
	}
	for _, p := range replicas {
		p.WaitReady()
	}
	replicas[0].Provision("db", `{"size":1}`).Want(201)
	replicas[1].Update("db", `{"size":2}`).Want(200)
	replicas[2].Update("db", `{"size":2,"backups":true}`).Want(200)
	harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"backups":true}`)
}

func TestNewerDatabaseIsRefusedAtStartWhileRunningReplicasGoOn(t *testing.T) {
	t.Parallel()
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: harness.NewBroker(t, harness.BrokerOptions{})})
	harness.SQL(t, p.Options.DatabaseURL, `INSERT INTO osbproxy_migrations (version_id, is_applied) VALUES (999, true)`)
	refusesToStart(t, p.Options, "format version 999", "newer release")
	for _, command := range []string{"migrate", "rekey", "restored"} {
		run(t, p.Env(), command, 1, "format version 999", "newer release")
	}
	p.Probe("/readyz").Want(200)
	p.Provision("db", first).Want(201)
}
