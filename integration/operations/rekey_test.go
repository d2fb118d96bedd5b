package operations

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"osbproxy/integration/harness"
)

const (
	oldKey   = harness.EncryptionKey
	newKey   = "bmV3LWtleS1vZi10aGUtcm90YXRpb24tdGVzdHMtMDE="
	wrongKey = "sealed with another encryption key"
)

func keys(list ...string) []string {
	return []string{"OSBPROXY_ENCRYPTION_KEY=" + strings.Join(list, ",")}
}

func withKeys(p *harness.Proxy, list ...string) harness.ProxyOptions {
	opts := p.Options
	opts.Env = keys(list...)
	return opts
}

func restart(p *harness.Proxy, list ...string) {
	p.Options = withKeys(p, list...)
	p.Restart()
}

// sealedWith counts, in every table that has a sealed column, the rows that carry a key's fingerprint.
func sealedWith(t *testing.T, url, fingerprint string) map[string]string {
	t.Helper()
	counts := map[string]string{}
	for _, table := range harness.SQL(t, url, `SELECT table_name FROM information_schema.columns WHERE column_name = 'sealed'`) {
		counts[table[0]] = harness.SQL(t, url, `SELECT count(*) FROM `+table[0]+` WHERE position($1::bytea IN sealed) = 1`, fingerprint)[0][0]
	}
	return counts
}

func onlyFingerprint(t *testing.T, url string) string {
	t.Helper()
	rows := harness.SQL(t, url, `SELECT fingerprint FROM sealing_keys`)
	if len(rows) != 1 {
		t.Fatalf("the database needs %d keys, want 1", len(rows))
	}
	return rows[0][0]
}

func TestInterruptedRekeyResumesAndReachesEverySealedTable(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	url := p.Options.DatabaseURL
	secrets, before := populate(t, b, p), look(t, p)
	p.Stop()
	old := onlyFingerprint(t, url)
	for table, rows := range sealedWith(t, url, old) {
		if rows == "0" {
			t.Fatalf("the test seals nothing in %s", table)
		}
	}

	// The lock stops rekey part of the way through.
	conn, err := pgx.Connect(t.Context(), url)
	harness.Must(t, err)
	_, err = conn.Exec(t.Context(), `BEGIN; SELECT FROM credentials FOR UPDATE`)
	harness.Must(t, err)
	env := slices.Concat(p.Env(), keys(newKey, oldKey))
	var output bytes.Buffer
	cmd := harness.Command(t, env, "rekey")
	cmd.Stderr = &output
	harness.Must(t, cmd.Start())
	harness.Eventually(t, "rekey to pass the history", func() bool { return sealedWith(t, url, old)["operations"] == "0" })
	harness.Must(t, cmd.Process.Signal(os.Interrupt))
	if cmd.Wait() == nil {
		t.Error("an interrupted rekey exited with 0")
	}
	harness.Holds(t, "the text", output.String(), "interrupted", "nothing is lost")
	harness.Must(t, conn.Close(t.Context()))

	refusesToStart(t, withKeys(p, newKey), wrongKey)
	refusesToStart(t, withKeys(p, oldKey), wrongKey)
	run(t, env, "rekey", 0, "Only the first key is needed")
	for table, rows := range sealedWith(t, url, old) {
		if rows != "0" {
			t.Errorf("%s rows of %s keep the old key", rows, table)
		}
	}
	run(t, env, "rekey", 0, "Rows sealed anew: 0.")

	restart(p, newKey)
	before.wantIn(t, p)
	wantSecrets(t, p, secrets)
}

// grower updates one instance again and again, taking turns between replicas.
type grower struct {
	id   string
	size int
}

func (g *grower) grow(t *testing.T, replicas ...*harness.Proxy) {
	for _, p := range replicas {
		g.size++
		if a, err := p.Try.Update(g.id, fmt.Sprintf(`{"region":"eu","size":%d}`, g.size)); err != nil || a.Status != 200 {
			t.Errorf("update %d of %s: %v, %v", g.size, g.id, a, err)
		}
	}
}

func TestKeyRotatesOnTwoReplicasUnderLoad(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Strict: true})
	one := harness.StartProxy(t, harness.ProxyOptions{Broker: b, Env: keys(oldKey, newKey)})
	two := one.Replica()
	growers := []*grower{{id: "a"}, {id: "b"}, {id: "c"}, {id: "d"}}
	var load sync.WaitGroup
	for _, g := range growers {
		one.Provision(g.id, `{"region":"eu","size":0}`).Want(201)
		// Together, more history than rekey takes in one batch.
		load.Go(func() {
			for g.size < 130 {
				g.grow(t, one, two)
			}
		})
	}
	load.Wait()
	secret := one.Bind("a", "first", `{"alias":"app"}`).Want(201).Secret()

	restart(one, newKey, oldKey)
	growers[0].grow(t, one, two, one, two)
	restart(two, newKey, oldKey)

	var rekeyed atomic.Bool
	func() {
		defer load.Wait()
		defer rekeyed.Store(true)
		for _, g := range growers {
			load.Go(func() {
				for n := 0; n < 100 && !rekeyed.Load(); n++ {
					g.grow(t, one, two)
				}
			})
		}
		run(t, one.Env(), "rekey", 0, "Only the first key is needed")
	}()

	restart(one, newKey)
	for _, g := range growers {
		instance := harness.InstancePath("default", g.id)
		harness.SameJSON(t, one.AdminGet(instance+"?reveal=true").JSON("parameters", "size"), fmt.Sprintf(`{"status":"applied","value":%d}`, g.size))
		if history := one.AdminGet(instance + "/operations?kind=update&reveal=true&limit=1000").Items(); len(history) != g.size {
			t.Errorf("%s has %d updates in its history, want %d", g.id, len(history), g.size)
		}
	}
	if one.Bind("a", "second", `{"alias":"app"}`).Want(201).Secret() != secret {
		t.Error("the shared credential changed")
	}
}

func TestRekeyChangesNothingWhileAReplicaStillSealsWithTheOldKey(t *testing.T) {
	t.Parallel()
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: harness.NewBroker(t, harness.BrokerOptions{})})
	p.Provision("db", first).Want(201)
	run(t, slices.Concat(p.Env(), keys(newKey, oldKey)), "rekey", 1, "still seals with an old key", "OLD,NEW")
	p.Restart()
	p.Update("db", `{"size":20}`).Want(200)
}

func TestWrongKeyIsRefusedAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: harness.NewBroker(t, harness.BrokerOptions{})})
	p.Provision("db", first).Want(201)
	p.Stop()
	before := harness.Dump(t, p.Options.DatabaseURL)

	if logs := refusesToStart(t, withKeys(p, newKey), wrongKey, "--encryption-key"); strings.Contains(logs, newKey) {
		t.Error("the key was logged")
	}
	run(t, slices.Concat(p.Env(), keys(newKey)), "rekey", 1, wrongKey)
	run(t, slices.Concat(p.Env(), keys(oldKey, "c2hvcnQ=")), "rekey", 1, "encryption key 2", "osbproxy keygen")
	run(t, slices.Concat(p.Env(), keys()), "rekey", 2, "needs --encryption-key")
	if harness.Dump(t, p.Options.DatabaseURL) != before {
		t.Error("a refused key changed the database")
	}
}

func TestGeneratedKeyOfThePrivatePostgresRotates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: harness.NewBroker(t, harness.BrokerOptions{}), DataDir: dir, Env: keys()})
	p.Provision("db", first).Want(201)
	secret := p.Bind("db", "first", `{"alias":"app"}`).Want(201).Secret()
	before := look(t, p)

	file := filepath.Join(dir, "encryption-key")
	generated, err := os.ReadFile(file)
	harness.Must(t, err)
	fresh := run(t, nil, "keygen", 0)
	harness.Must(t, os.WriteFile(file, []byte(fresh+"\n"+string(generated)), 0o600))
	p.Restart()
	run(t, p.Env(), "rekey", 0, "Only the first key is needed")
	harness.Must(t, os.WriteFile(file, []byte(fresh+"\n"), 0o600))
	p.Restart()

	before.wantIn(t, p)
	if p.GetBinding("db", "first").Want(200).Secret() != secret {
		t.Error("the shared credential changed")
	}
}
