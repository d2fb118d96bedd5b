package operations

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

// witness is what the release that made a dump showed of it. It lies beside the
// dump, as JSON.
type witness struct {
	MadeAt  time.Time         `json:"made_at"`
	Catalog any               `json:"catalog"`
	Secrets map[string]string `json:"secrets"`
	View    view              `json:"view"`
}

// A released dump is never made again: a migration or a change to a sealed
// format has to keep this test passing.
func TestDataOfEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	dumps, err := filepath.Glob("testdata/format-*.sql")
	if len(dumps) == 0 {
		t.Fatal("there is no dump in testdata", err)
	}
	for _, dump := range dumps {
		t.Run(filepath.Base(dump), func(t *testing.T) { opensWhole(t, strings.TrimSuffix(dump, ".sql")) })
	}
}

func load(t *testing.T, base string) (url string, w witness) {
	t.Helper()
	text, err := os.ReadFile(base + ".json")
	harness.Must(t, err)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	harness.Must(t, decoder.Decode(&w))

	dump, err := os.ReadFile(base + ".sql")
	harness.Must(t, err)
	url = testdb.New(t)
	conn, err := pgconn.Connect(t.Context(), url)
	harness.Must(t, err)
	harness.Must(t, errors.Join(conn.Exec(t.Context(), string(dump)).Close(), conn.Close(t.Context())))
	return url, w
}

func opensWhole(t *testing.T, base string) {
	url, w := load(t, base)
	// Time stands still at the dump's, so that nothing in it is pruned or runs out.
	harness.SQL(t, url, `CREATE OR REPLACE FUNCTION osbproxy_now() RETURNS timestamptz LANGUAGE sql STABLE
		AS $$ SELECT timestamptz '`+w.MadeAt.Format(time.RFC3339Nano)+`' $$`)
	b := harness.NewBroker(t, harness.BrokerOptions{Strict: true})
	b.Down()
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b, DatabaseURL: url})

	wantWithin(t, "the catalog", p.Catalog().Want(200).JSON(), w.Catalog)
	w.View.wantIn(t, p)
	wantEveryState(t, p)
	wantSecrets(t, p, w.Secrets)
	values := p.AdminGet(harness.InstancePath("default", "ready") + "?reveal=true")
	harness.SameJSON(t, values.JSON("parameters", "serial", "value"), `9007199254740993`)
	harness.SameJSON(t, values.JSON("parameters", "note", "value"), `"it's \"é\" \\ $1"`)

	for _, id := range []string{"ready", "uncertain", "withheld", "updating"} {
		b.Seed(id, harness.PlanSmall, first)
	}
	b.Hook(func(c harness.Call) harness.Script {
		if c.Kind == harness.Poll && c.Instance == "updating" && c.Query.Get("operation") == "grow" {
			return harness.Reply(200, `{"state":"succeeded"}`)
		}
		return harness.Script{}
	})
	b.Up()
	harness.AdvanceClock(t, url, time.Minute)
	updatesGoOn(t, b, p)
	bindsGoOn(t, b, p, w.Secrets)
}

func updatesGoOn(t *testing.T, b *harness.Broker, p *harness.Proxy) {
	harness.SameJSON(t, p.Poll("updating", harness.Operation("grow")).Want(200).JSON("state"), `"succeeded"`)
	for _, c := range []struct{ instance, request, forwarded string }{
		{"ready", `{"region":"eu","size":20,"backups":true}`, `{"backups":true}`},
		{"uncertain", `{"region":"eu","size":10}`, `{"size":10}`},
		{"withheld", `{"region":"eu","size":30}`, `{"size":30}`},
		{"updating", `{"size":20,"backups":true}`, `{"backups":true}`},
	} {
		p.Update(c.instance, c.request).Want(200)
		harness.SameJSON(t, b.Last(harness.Update).Parameters(), c.forwarded)
	}
	harness.SameJSON(t, p.AdminGet("/instances?drift=true").JSON("items"), `[]`)
}

func bindsGoOn(t *testing.T, b *harness.Broker, p *harness.Proxy, secrets map[string]string) {
	const reader = `{"alias":"live","role":"reader"}`
	p.Bind("ready", "live-1", reader).Want(200)
	p.Bind("ready", "writer", `{"alias":"live","role":"writer"}`).Want(400)
	joined := p.Bind("ready", "live-3", reader).Want(201)
	if joined.Secret() != secrets["live-1"] || b.Count(harness.Bind) != 0 {
		t.Errorf("a bind did not join the stored credential: %s", joined)
	}
	if p.Bind("ready", "retired-2", `{"alias":"retired","role":"reader"}`).Want(201).Secret() == secrets["retired-1"] {
		t.Error("a retired credential took a new binding")
	}

	credential := joined.Text("metadata", "keyID")
	secret := b.SeedBinding("ready", credential)
	for _, id := range []string{"live-1", "live-2", "live-3"} {
		if !b.IsLive(secret) {
			t.Fatalf("the credential was revoked under %s", id)
		}
		p.Unbind("ready", id).Want(200)
	}
	if b.IsLive(secret) {
		t.Error("the credential outlived its last binding")
	}
}
