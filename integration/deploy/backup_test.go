//go:build extra

package deploy

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func tool(t *testing.T, name string, args ...string) {
	t.Helper()
	if out, err := exec.Command(testdb.Tool(t, name), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// ordinaryUsersDatabase is on another server, and belongs to a user who is no superuser.
func ordinaryUsersDatabase(t *testing.T) string {
	t.Helper()
	server := testdb.Own(t).URL()
	harness.SQL(t, server, `CREATE USER ordinary PASSWORD 'ordinary'`)
	harness.SQL(t, server, `CREATE DATABASE ordinary OWNER ordinary`)
	u := parseURL(t, server)
	u.User, u.Path = url.UserPassword("ordinary", "ordinary"), "/ordinary"
	return u.String()
}

func TestOrdinaryUserCanMigrate(t *testing.T) {
	t.Parallel()
	if r := harness.Run(t, nil, "migrate", "--database-url", ordinaryUsersDatabase(t)); r.Code != 0 {
		t.Errorf("migrate: %+v", r)
	}
}

func TestCopyOfAStoppedProxysDataDirectoryServes(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b, DataDir: t.TempDir(), Env: []string{"OSBPROXY_ENCRYPTION_KEY="}})
	p.Provision("db", `{"size":10}`).Want(201)
	p.Stop()
	backup := filepath.Join(t.TempDir(), "backup")
	harness.Must(t, exec.Command("cp", "-a", p.Options.DataDir, backup).Run())

	p.Options.DataDir = backup
	if r := harness.Run(t, p.Env(), "restored"); r.Code != 0 {
		t.Fatalf("restored: %+v", r)
	}
	p.Start()
	harness.SameJSON(t, p.AdminGet(harness.InstancePath("default", "db")+"?reveal=true").JSON("parameters"), `{"size":{"status":"uncertain","value":10}}`)
}

func TestRestoredBackupLosesNoChangeAndRevokesNothingInUse(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Strict: true})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	db := harness.InstancePath("default", "db")
	p.Provision("db", `{"region":"eu","size":10}`).Want(201)
	shared := p.Bind("db", "before", `{"alias":"app"}`).Want(201)
	p.Provision("busy", `{"size":1}`).Want(201)
	b.Next(harness.Update, harness.GoAsync(harness.Async{}))
	p.Update("busy", `{"size":2}`).Want(202)

	backup := filepath.Join(t.TempDir(), "osbproxy.dump")
	tool(t, "pg_dump", "--format=custom", "--file="+backup, p.Options.DatabaseURL)

	// The backup knows nothing of these.
	b.Finish("busy", harness.Succeeded)
	p.Update("db", `{"size":20}`).Want(200)
	p.Bind("db", "after", `{"alias":"app"}`).Want(201)
	p.Provision("younger", `{"size":1}`).Want(201)
	p.Stop()

	p.Options.DatabaseURL = ordinaryUsersDatabase(t)
	tool(t, "pg_restore", "--no-owner", "--single-transaction", "--dbname="+p.Options.DatabaseURL, backup)
	r := harness.Run(t, []string{"OSBPROXY_DATABASE_URL=" + p.Options.DatabaseURL}, "restored")
	if r.Code != 0 || !strings.Contains(r.Stdout, "uncertain: 2.") || !strings.Contains(r.Stdout, "retired: 1.") {
		t.Fatalf("restored: %+v", r)
	}
	p.Start()

	harness.SameJSON(t, p.AdminGet(db+"?reveal=true").JSON("parameters", "size"), `{"status":"uncertain","value":10}`)
	for id, request := range map[string]string{"db": `{"region":"eu","size":10}`, "busy": `{"size":1}`, "younger": `{"size":10}`} {
		p.Update(id, request, harness.Plan(harness.PlanSmall)).Want(200)
		harness.SameJSON(t, b.Instance(id).Parameters, request)
	}

	if p.GetBinding("db", "before").Want(200).Secret() != shared.Secret() {
		t.Error("a binding lost its secret")
	}
	if p.Bind("db", "later", `{"alias":"app"}`).Want(201).Secret() == shared.Secret() {
		t.Error("a credential from the backup took a new binding")
	}
	p.Unbind("db", "before").Want(200)
	if !b.IsLive(shared.Secret()) {
		t.Fatal("the credential was revoked under a binding that the backup lacks")
	}
	p.Unbind("db", "after").Want(410)
	p.Admin("DELETE", db+"/credentials/"+shared.Text("metadata", "keyID"), "").Want(202, 204)
	harness.Eventually(t, "the operator's revocation", func() bool { return !b.IsLive(shared.Secret()) })
}
