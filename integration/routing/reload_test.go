package routing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"unicode/utf16"

	"osbproxy/integration/harness"
)

func check(t *testing.T, p *harness.Proxy) (code int, output string) {
	t.Helper()
	result := harness.Run(t, nil, "check", "--offline", "--config", filepath.Join(p.Dir, harness.ConfigFile))
	return result.Code, result.Stdout + result.Stderr
}

func TestFaultyFileIsRefusedByCheckAndReloadWhileTrafficGoesOn(t *testing.T) {
	t.Parallel()
	eu, rest := newBroker(t), newBroker(t)
	good := sql(eu.Upstream("eu", inEU), rest.Upstream("rest"))
	p := start(t, good)
	hash := p.AdminGet("/config").Text("hash")
	path := func(text string) string {
		return strings.Replace(good, "parameters.region", fmt.Sprintf("%q", text), 1)
	}
	several := "brokers:\n  - name: sql\n    upstreams:\n      - name: eu\n        url: https://me:hush@example.com\n        pasword: hush\n        timeout: 55\n        token: ${UNSET}\n"
	for i, c := range []struct {
		config string
		says   []string
	}{
		{path("context.[]"), []string{"osbproxy.yaml:2:", "not valid JSONPath"}},
		{path("context[{{}}]=-!"), []string{"not valid JSONPath"}},
		{path("status.ready"), []string{"not part of a provision request"}},
		{path("parameters.my-key"), []string{"parameters['my-key']"}},
		{several, []string{":5: url must not hold credentials", `:6: unknown key "pasword"`, "did you mean password", ":7: timeout has no unit", ":8:", "UNSET"}},
		{"brokers:\n\t- name: sql\n", []string{":2:", "tab"}},
		{"", []string{"empty"}},
		{good[:strings.Index(good, harness.Password)+len(harness.Password)], []string{"osbproxy.yaml:2:"}},
	} {
		var faults string
		for _, f := range p.Reload(c.config).Want(422).Items("faults") {
			faults += fmt.Sprintf("%s:%s: %s\n", harness.At(f, "file"), harness.At(f, "line"), harness.At(f, "message"))
		}
		code, output := check(t, p)
		harness.Equal(t, "the exit code of check", code, 1)
		for _, text := range []string{faults, output} {
			harness.Holds(t, "the faults", text, c.says...)
			harness.Lacks(t, "the faults", text, "hush", harness.Password)
		}
		p.Provision(fmt.Sprint("db", i), `{"region":"eu"}`).Want(201)
	}
	harness.Equal(t, "provisions at the catch-all", rest.Mutations(), 0)
	view := p.AdminGet("/config")
	harness.Equal(t, "the hash", view.Text("hash"), hash)
	harness.Equal(t, "faults are shown", len(view.Items("faults")) > 0, true)
	harness.Lacks(t, "the configuration", string(view.Body), harness.Password)
	before := p.Metrics()
	harness.Equal(t, "the last reload", before.Sum("osbproxy_config_last_reload_successful"), 0)

	p.Reload(path("parameters.no_such_key")).Want(200)
	code, _ := check(t, p)
	harness.Equal(t, "the exit code of check", code, 0)
	p.Provision("unmatched", `{"region":"eu"}`).Want(201)
	harness.Equal(t, "provisions at the catch-all", rest.Mutations(), 1)
	after := p.Metrics()
	harness.Equal(t, "the last reload", after.Sum("osbproxy_config_last_reload_successful"), 1)
	harness.Equal(t, "the hash changed", after.Sum("osbproxy_config_hash") != before.Sum("osbproxy_config_hash"), true)

	p.Stop()
	p.WriteFile(harness.ConfigFile, several)
	p.Launch()
	harness.Equal(t, "the exit code of a start", p.Wait(), 1)
	harness.Lacks(t, "the log", p.Logs(), "hush", harness.Password)
}

func TestFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{Password: "0123"})
	clean := "brokers:\n  - name: sql\n    upstreams:\n      - name: eu\n        url: " + b.URL + "\n        username: broker-user\n        password: 0123\n"
	p := harness.StartProxy(t, harness.ProxyOptions{Config: clean, Env: []string{"SQL_PASSWORD=0123"}})
	hash := p.AdminGet("/config").Text("hash")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"crlf":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"utf16":    string(wide),
		"comments": "# mine\n---\n" + strings.ReplaceAll(clean, "\n", " # note\n"),
		"anchors":  "x-login: &login {password: 0123}\n" + strings.Replace(clean, "password: 0123", "<<: *login", 1),
		"variable": strings.Replace(clean, "password: 0123", "password: ${SQL_PASSWORD}", 1),
		"json":     "{\n\t\"brokers\": [{\"name\": \"sql\", \"upstreams\": [{\"name\": \"eu\", \"url\": \"" + b.URL + `", "username": "broker-user", "password": "0123"}]}]}`,
	} {
		harness.Equal(t, name, p.Reload(text).Want(200).Text("hash"), hash)
		p.At("/sql", harness.Basic(harness.Username, "0123")).Provision(name, "").Want(201)
	}
}

func TestSignalSymlinkSwapAndSecretFileEachReload(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	config := func(user string) string {
		return "brokers:\n" + broker("sql, path: /, platforms: [{username: "+user+", password_file: secrets/cf}]", b.Upstream("only"))
	}
	p := harness.NewProxy(t, harness.ProxyOptions{
		Config: "replaced by a link", Files: map[string]string{"v1/config": config("one"), "v2/config": config("two"), "secrets/cf": "first\n"},
	})
	link := func(target, name string) {
		harness.Must(t, os.Symlink(target, filepath.Join(p.Dir, "link")))
		harness.Must(t, os.Rename(filepath.Join(p.Dir, "link"), filepath.Join(p.Dir, name)))
	}
	link("v1", "..data")
	link("..data/config", harness.ConfigFile)
	p.Start()
	p.Catalog(harness.Basic("one", "first")).Want(200)

	p.WaitLogAfter(func() { link("v2", "..data") }, "configuration reloaded")
	p.Catalog(harness.Basic("two", "first")).Want(200)
	p.WaitLogAfter(func() { p.WriteFile("secrets/cf", "") }, "configuration refused")
	p.Catalog(harness.Basic("two", "first")).Want(200)
	p.WaitLogAfter(func() { p.WriteFile("secrets/cf", "second\r\n") }, "configuration reloaded")
	p.Catalog(harness.Basic("two", "second")).Want(200)
	p.Catalog(harness.Basic("two", "first")).Want(401)
	p.WaitLogAfter(func() { p.Signal(syscall.SIGHUP) }, "configuration reloaded")
}

func TestHundredReloadsUnderLoadFailNoRequest(t *testing.T) {
	t.Parallel()
	b, moved := newBroker(t), newBroker(t)
	p := start(t, sql(b.Upstream("only")))
	var (
		load     sync.WaitGroup
		done     atomic.Bool
		progress = make(chan struct{}, 1)
	)
	for worker := range 2 {
		id := fmt.Sprint("db", worker)
		p.Provision(id, `{"region":"eu","size":0}`).Want(201)
		load.Go(func() {
			for size := 1; !done.Load(); size++ {
				if answer, err := p.Try.Update(id, fmt.Sprintf(`{"region":"eu","size":%d}`, size)); err != nil || answer.Status != 200 {
					t.Errorf("an update during reloads: %s, %v", answer, err)
				}
				progress <- struct{}{}
			}
		})
	}
	stop := sync.OnceFunc(func() {
		done.Store(true)
		go func() { load.Wait(); close(progress) }()
		for range progress {
			continue
		}
	})
	defer stop()
	for i := range 100 {
		// Each has new connections, and every tenth new names as well.
		p.Reload(sql(b.Upstream("only", fmt.Sprintf("timeout: %ds", 60+i))) + broker(fmt.Sprint("other", i/10), b.Upstream("only"))).Want(200)
		<-progress
		<-progress
	}
	stop()

	hold, status := b.Hold(harness.Update), make(chan int, 1)
	go func() {
		answer, _ := p.Try.Update("db0", `{"size":-1}`) // a failure has status 0
		status <- answer.Status
	}()
	hold.Arrived()
	p.Reload(sql(moved.Upstream("only", "paused: true"))).Want(200)
	hold.Release()
	harness.Equal(t, "a request that began before the reload", <-status, 200)
}

func TestRenamesAndRemovalsNeverStrandInstancesSilently(t *testing.T) {
	t.Parallel()
	eu, rest := newBroker(t), newBroker(t)
	p := start(t, sql(eu.Upstream("eu", inEU), rest.Upstream("rest"), rest.Upstream("unused", "match: [{path: context.x, operator: Exists}]")))
	for id, region := range map[string]string{"a": "eu", "b": "eu", "c": "us"} {
		p.Provision(id, `{"region":"`+region+`","size":1}`).Want(201)
	}
	refused := func(config string, parts ...string) {
		t.Helper()
		harness.Holds(t, "the fault", p.Reload(config).Want(422).Text("faults", "0", "message"), parts...)
	}
	refused(sql(eu.Upstream("europe"), rest.Upstream("rest")), `"sql/eu" has 2 instances`, "previous_names: [eu]", "removed: [sql/eu]")
	refused("brokers:\n"+broker("db", rest.Upstream("rest")), `"sql" has 3 instances`)
	refused(sql(rest.Upstream("rest", "previous_names: [eu]")), "both have instances")

	renamed := "brokers:\n" + broker("db, path: /, previous_names: [sql]", eu.Upstream("europe", "previous_names: [eu]"), rest.Upstream("rest"))
	p.Reload(renamed).Want(200)
	p.Update("a", `{"region":"eu","size":2}`).Want(200)
	harness.SameJSON(t, eu.Last(harness.Update).Parameters(), `{"size":2}`)
	harness.Equal(t, "the upstream", p.AdminGet(harness.InstancePath("db", "a")).Text("upstream"), "europe")

	without := "brokers:\n" + broker("db, path: /", rest.Upstream("rest", "adopts: true"))
	p.Reload("removed: [db/europe]\n" + without).Want(200)
	for _, answer := range []harness.Answer{p.Update("a", `{"size":3}`), p.Provision("a", ""), p.Bind("a", "app", ""), p.Deprovision("a")} {
		wantPause(t, answer, `"europe"`)
	}
	harness.Equal(t, "changes at the remaining upstream", rest.Mutations(), 1)
	p.Reload("removed: [db]\nbrokers:\n" + broker("other", rest.Upstream("rest"))).Want(200)
	wantPause(t, p.Deprovision("c"), `"db"`, "removed")

	p.Stop()
	p.WriteFile(harness.ConfigFile, without)
	p.Launch()
	harness.Equal(t, "the exit code of a start that would strand", p.Wait(), 1)
	p.WriteFile(harness.ConfigFile, renamed)
	p.Start()
	p.Deprovision("a").Want(200)
	harness.Equal(t, "the delete at eu", eu.Last(harness.Deprovision).Instance, "a")
}
