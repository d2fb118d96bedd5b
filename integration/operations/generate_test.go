//go:build extra

package operations

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

var update = flag.Bool("update", false, "write the dump of this release's format into testdata")

// To add the dump of a new format, before it is released:
//
//	go test -tags extra ./integration/operations -run TestFreshDumpOpensWhole -update
func TestFreshDumpOpensWhole(t *testing.T) {
	b := harness.NewBroker(t, harness.BrokerOptions{Strict: true})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	url := p.Options.DatabaseURL
	w := witness{Secrets: populate(t, b, p), Catalog: p.Catalog().Want(200).JSON()}

	// A call that is still in flight, as a backup may catch one.
	p.Provision("calling", first).Want(201)
	hold := b.Hold(harness.Update)
	go func() { _, _ = p.Try.Update("calling", `{"size":20}`) }() // the proxy is killed before it answers
	hold.Arrived()
	w.View = look(t, p)
	p.Kill()
	harness.Must(t, w.MadeAt.UnmarshalJSON([]byte(harness.SQL(t, url, `SELECT to_json(osbproxy_now())`)[0][0])))

	dump, err := exec.Command(testdb.Tool(t, "pg_dump"), "--column-inserts", "--no-owner", "--no-privileges", url).Output()
	harness.Must(t, err)
	// What is left is plain SQL that any version loads, and that leaves a pooled session as it was.
	dump = regexp.MustCompile(`(?m)^(\\|SET |SELECT pg_catalog.set_config|--).*\n|^\n`).ReplaceAll(dump, nil)
	dump = fmt.Appendf(nil, "-- Made by TestFreshDumpOpensWhole, and sealed with the harness's key. Do not edit.\n%s", dump)
	text, err := json.MarshalIndent(w, "", " ")
	harness.Must(t, err)

	dir := t.TempDir()
	if *update {
		dir = "testdata"
	}
	base := filepath.Join(dir, "format-"+harness.SQL(t, url, `SELECT max(version_id) FROM osbproxy_migrations`)[0][0])
	harness.Must(t, os.WriteFile(base+".sql", dump, 0o644))
	harness.Must(t, os.WriteFile(base+".json", append(text, '\n'), 0o644))
	opensWhole(t, base)
}
