package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"osbproxy/internal/params"
)

// minimal ends inside its upstream, on line 7, so a test can add keys at any level.
const minimal = `brokers:
  - name: sql
    upstreams:
      - name: eu
        url: https://eu.example.com
        username: admin
        password: s3cret
`

// The indents of the keys of a broker and of an upstream in minimal.
const inBroker, inUpstream = "    ", "        "

func edited(from, to string) string { return strings.Replace(minimal, from, to, 1) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// save writes c.yaml and pairs of other names and contents, and returns the path of c.yaml.
func save(t *testing.T, dir, text string, others ...string) string {
	t.Helper()
	files := append(others, "c.yaml", text)
	for i := 0; i < len(files); i += 2 {
		must(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return filepath.Join(dir, "c.yaml")
}

func admit(t *testing.T, text string, others ...string) *Config {
	t.Helper()
	c, err := NewWatcher(save(t, t.TempDir(), text, others...)).Load()
	must(t, err)
	return c
}

func first(c *Config) *Upstream { return c.Brokers[0].Upstreams[0] }

func jsonOf(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	must(t, err)
	return string(data)
}

func TestDefaultsAreFilledIn(t *testing.T) {
	c := admit(t, minimal)
	b, u := c.Brokers[0], first(c)
	if b.Path != "/sql" || u.Timeout != 55*time.Second || u.TLS != nil || !reflect.DeepEqual(b.Platforms, []Credentials{{"admin", "s3cret", ""}}) {
		t.Errorf("got %+v and %+v", b, u)
	}
	const want = `{"mode":"enforce","send":"changed","always_send":[],"empty_update":"forward","convert":true,"validation":"strict","undeclared_keys":"warn",` +
		`"aliases":{"enabled":true,"missing":"create","scope":"instance","auto":false,"name_key":"alias","id_key":"keyID"}}`
	if got := jsonOf(t, b.Policy.View()); got != want {
		t.Errorf("the policy is %s", got)
	}
}

func TestEveryPolicyKeyIsReadAndShown(t *testing.T) {
	const written = `{"mode":"observe","send":"merged","always_send":["a.b"],"empty_update":"skip","convert":false,"validation":"ignore","undeclared_keys":"strict",` +
		`"aliases":{"enabled":false,"missing":"reject","scope":"space","auto":true,"name_key":"n","id_key":"i"}}`
	got := admit(t, minimal+inBroker+"policy: "+written).Brokers[0].Policy
	want := Policy{
		Observe: true, SkipEmpty: true,
		Rules:   params.Rules{Send: params.SendMerged, AlwaysSend: []string{"a.b"}, Validation: params.Ignore, Undeclared: params.Strict},
		Aliases: Aliases{RejectMissing: true, BySpace: true, Auto: true, NameKey: "n", IDKey: "i"},
	}
	if !reflect.DeepEqual(got, want) || jsonOf(t, got.View()) != written {
		t.Errorf("got %+v, shown as %s", got, jsonOf(t, got.View()))
	}
}

func TestSecretsAreTheTextThatWasMeant(t *testing.T) {
	t.Setenv("ODD", "a: ${ODD} #b\n")
	for written, want := range map[string]string{
		"password: 12345":      "12345",
		"password: 0123":       "0123",
		"password: 1e999999":   "1e999999",
		"password: True":       "True",
		"password: pa$$w$rd$":  "pa$$w$rd$",
		"password: $${ODD}":    "${ODD}",
		"password: <${ODD}":    "<a: ${ODD} #b",
		"password_file: saved": "a b ",
	} {
		if got := first(admit(t, edited("password: s3cret", written), "saved", "\ufeffa b \r\n\r\n")).Auth.Password; got != want {
			t.Errorf("%s gave %q, want %q", written, got, want)
		}
	}
	got := admit(t, minimal+inBroker+"platforms: [{token_file: t}, {username: cf, password_file: t}, {username: cf, password: b}]", "t", "a\n")
	if want := []Credentials{{Token: "a"}, {"cf", "a", ""}, {"cf", "b", ""}}; !reflect.DeepEqual(got.Brokers[0].Platforms, want) {
		t.Errorf("the platforms are %v", got.Brokers[0].Platforms)
	}
}

func TestEveryWayOfSavingGivesTheSameConfiguration(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(minimal)
	must(t, err)
	want := admit(t, minimal)
	for _, text := range []string{
		wide,
		"\ufeff" + strings.ReplaceAll(minimal, "\n", "\r\n"),
		"# note\n---\n" + strings.ReplaceAll(minimal, "\n", " # note\n\n") + "...\n",
		"x-login: &login {username: admin, name: other}\n" + edited("username: admin", "<<: *login"),
		edited(".com", ".com/") + inUpstream + "timeout: 55000ms\n" + inBroker + "path: /sql/\n" + inBroker + "policy:\n",
		"{\n\t\"brokers\": [{\"name\": \"sql\", \"upstreams\": [\n\t\t" +
			`{"url": "https:\/\/eu.example.com", "name": "eu", "username": "admin", "password": "s3cret"}]}]}`,
	} {
		if got := admit(t, text); got.Hash != want.Hash || !reflect.DeepEqual(got.Brokers, want.Brokers) {
			t.Errorf("%q gave %s", text, jsonOf(t, got.View()))
		}
	}
}

func TestLaterPlanRulesWinKeyByKey(t *testing.T) {
	b := admit(t, minimal+`    policy: {send: all, always_send: [a]}
    plans:
      - {service: pg, policy: {validation: warn, convert: false}, updatable: [a], schemas: {create: s}, values_files: [v]}
      - {service: pg-id, plan: large, policy: {convert: true, always_send: []}, schemas: {update: s}, values_files: [v], values: {o: {y: 3}}}
      - {service: other, policy: {mode: observe}}
`, "s", "type: object", "v", "o: {x: 1, y: 2}").Brokers[0]

	if got := b.Resolve(PlanRef{}); !reflect.DeepEqual(got, Settings{Policy: b.Policy}) {
		t.Errorf("no plan gave %+v", got)
	}
	large := b.Resolve(PlanRef{"pg-id", "pg", "large-id", "large"})
	if r := large.Policy.Rules; r.Send != params.SendAll || r.Validation != params.Warn || !r.Convert || len(r.AlwaysSend) != 0 || large.Policy.Observe {
		t.Errorf("large has the policy %+v", large.Policy)
	}
	if large.Create == nil || large.Create != b.Plans[0].create || large.Update == nil || large.Update != b.Plans[1].update || large.Bind != nil {
		t.Errorf("large has the schemas %+v", large)
	}
	if got := jsonOf(t, large.Values.Resolve(nil)); got != `{"o":{"x":1,"y":3}}` {
		t.Errorf("large has the values %s", got)
	}
	small := b.Resolve(PlanRef{"pg-id", "pg", "small-id", "small"})
	if r := small.Policy.Rules; r.Convert || len(r.AlwaysSend) != 1 || small.Update == nil || small.Update == large.Update {
		t.Errorf("small has %+v", small)
	}
}

func TestVariablesExpandToTextInValuesButNotInValuesFiles(t *testing.T) {
	t.Setenv("PIN", "0123")
	b := admit(t, minimal+`    plans:
      - service: pg
        values_files: [v]
        values:
          pins:
            - ${PIN}
          size: 20
`, "v", "template: ${PIN}").Brokers[0]
	got := jsonOf(t, b.Resolve(PlanRef{ServiceName: "pg"}).Values.Resolve(nil))
	if got != `{"pins":["0123"],"size":20,"template":"${PIN}"}` {
		t.Errorf("got %s", got)
	}
}

func TestHashFollowsMeaningButNotSecrets(t *testing.T) {
	const plans = inBroker + "plans: [{service: pg, schemas: {bind: s}, values_files: [v], values: {key: '${KEY}'}}]"
	hash := func(text, schema, values string) string { return admit(t, text+plans, "s", schema, "v", values).Hash }
	t.Setenv("KEY", "one")
	want := hash(minimal, "type: object", "{a: 1.10, b: x}")
	t.Setenv("KEY", "two")
	if hash(edited("s3cret", "other"), `{"type": "object"}`, "b: 'x'\r\na: 1.10") != want {
		t.Error("secrets or formatting changed the hash")
	}
	for what, got := range map[string]string{
		"a setting": hash(edited("eu.example", "us.example"), "type: object", "{a: 1.10, b: x}"),
		"a schema":  hash(minimal, "required: [a]", "{a: 1.10, b: x}"),
		"a value":   hash(minimal, "type: object", "{a: 1.1, b: x}"),
	} {
		if got == want {
			t.Errorf("%s did not change the hash", what)
		}
	}
}

func TestConnectionChangesOnlyWithWhatAClientHolds(t *testing.T) {
	before := first(admit(t, minimal)).Connection
	for text, same := range map[string]bool{
		minimal + inUpstream + "paused: true":          true,
		minimal + inUpstream + "timeout: 1s":           false,
		minimal + inUpstream + "proxy_url: http://a:1": false,
		edited("s3cret", "other"):                      false,
		edited("eu.example", "us.example"):             false,
	} {
		if (first(admit(t, text)).Connection == before) != same {
			t.Errorf("the connection should be the same (%t) for\n%s", same, text)
		}
	}
}

func TestViewHoldsNoSecretOrValue(t *testing.T) {
	got := jsonOf(t, admit(t, minimal+`        proxy_url: http://s3cret:s3cret@egress:3128
    platforms: [{token: s3cret}]
    plans: [{service: pg, values: {b: {s3cret: s3cret}}, values_files: [v]}]
`, "v", "a: s3cret").View())
	for _, want := range []string{`"proxy_url":"http://egress:3128"`, `"values":["a","b"]`, `"platforms":[{"auth":"bearer"}]`} {
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("want %s and no secret in %s", want, got)
		}
	}
}

func TestSingleEqualsItsLongForm(t *testing.T) {
	got, err := Single("https://eu.example.com/", "admin", "s3cret")
	must(t, err)
	want := admit(t, strings.NewReplacer("sql", "default", "name: eu", "name: default").Replace(minimal)+inBroker+"path: /")
	if got.Hash != want.Hash || first(got).Connection != first(want).Connection || !reflect.DeepEqual(got.Brokers[0].Platforms, want.Brokers[0].Platforms) {
		t.Errorf("got %s", jsonOf(t, got.View()))
	}
	_, err = Single("https://a:s3cret@host", "a:b", "")
	for _, flag := range []string{"--broker-url must not hold", "--broker-username holds a colon", "--broker-password is empty"} {
		if err == nil || !strings.Contains(err.Error(), flag) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, flag)
		}
	}
}

func TestTheExampleLoadsAndShowsTheDefaults(t *testing.T) {
	for _, name := range []string{"CF_PASSWORD", "K8S_TOKEN", "SQL_EU_PASSWORD", "CACHE_PASSWORD"} {
		t.Setenv(name, "x")
	}
	c, err := NewWatcher("../../deploy/osbproxy.example.yaml").Load()
	must(t, err)
	if got := jsonOf(t, c.Brokers[0].Policy.View()); got != jsonOf(t, defaultPolicy().View()) {
		t.Errorf("the example gives these as the defaults: %s", got)
	}
}

func TestTheReferenceHasEveryKey(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	must(t, err)
	for kind, keys := range keysByKind() {
		for key := range strings.FieldsSeq(keys) {
			if !strings.Contains(string(page), "`"+key+"`") {
				t.Errorf("docs/configuration.md lacks the key %s of %s", key, kind)
			}
		}
	}
}
