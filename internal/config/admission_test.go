package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestWhatCanNeverWorkIsOneFaultWithLineAndFix(t *testing.T) {
	t.Setenv("BLANK", "")
	cert, key := certificate(t)
	_, otherKey := certificate(t)
	files := []string{
		"empty", "\n", "two-lines", "s3cret\ns3cret", "ok", "type: object", "bad-type", "type: text", "list", "- s3cret", "tab", "a:\n\tb: s3cret",
		"cert", cert, "key", key, "other-key", otherKey, "half-bundle", cert + cert[:100],
	}
	upstream := func(line string) string { return minimal + inUpstream + line }
	broker := func(line string) string { return minimal + inBroker + line }
	term := func(term string) string { return upstream("match: [" + term + "]") }
	plan := func(keys string) string { return broker("plans: [{service: pg, " + keys + "}]") }
	const upstreams = "upstreams: [{name: a, url: 'http://a', token: s3cret}]"

	for _, c := range [][2]string{
		{"", "c.yaml: it is empty"},
		{"brokers:\n", ":1: brokers is empty"},
		{"s3cret", ":1: the file must be a map"},
		{"brokers:\n  - name: sql\n", ":2: a broker has no upstreams"},
		{edited(inBroker+"upstreams", "\tupstreams"), ":3: a tab"},
		{edited("password", "pasword"), `:7: unknown key "pasword" in an upstream; did you mean password?`},
		{edited("name: sql", "name: a/b"), ":2: name must be up to 63"},
		{edited("name: sql", "name: "+strings.Repeat("a", 64)), ":2: name must be up to 63"},
		{edited("name: sql", "name: metrics"), ":2: path is /NAME by default, and collides"},
		{minimal + "  - {name: sql, path: /b, " + upstreams + "}", ":8: the name sql is already used on line 2"},
		{minimal + "  - {name: b, path: /sql/, " + upstreams + "}", ":8: the path /sql is already used"},
		{minimal + "  - {name: b, previous_names: [sql], " + upstreams + "}", ":8: the name sql is already used"},
		{upstream("previous_names: [eu]"), ":8: the name eu is already used"},
		{minimal + "removed: [sql]", ":8: an entry of removed names sql"},
		{upstream("previous_names: [old]\nremoved: [sql/old]"), ":9: an entry of removed names sql/old"},
		{minimal + "removed: [a/b/c]", ":8: an entry of removed must be"},
		{broker("path: sql"), ":8: path must be like"},
		{broker("path: /a/../b"), ":8: path must be like"},
		{broker("path: /a%2Fb"), ":8: path must be like"},
		{broker("path: /a/v2"), ":8: path must not hold v2"},
		{broker("path: /api/v1/x"), ":8: path collides"},
		{edited("https://", ""), ":5: url must be a URL"},
		{edited("https://", "https://a:s3cret%@"), ":5: url must be a URL"},
		{edited("https://", "https://a:s3cret@"), ":5: url must not hold credentials"},
		{edited(".com", ".com?s3cret"), ":5: url must have no query"},
		{edited(".com", ".com:70000"), ":5: url has an impossible port"},
		{edited(".com", ".com/v2/catalog"), ":5: url must be the broker's base URL"},
		{upstream("proxy_url: ftp://a:s3cret@b"), ":8: proxy_url must be a URL"},
		{upstream("timeout: 55"), ":8: timeout has no unit; write 55s"},
		{upstream("timeout: -1s"), ":8: timeout must be a time above zero"},
		{upstream("paused: s3cret"), ":8: paused must be true or false"},
		{upstream("adopts: true\n      - {name: b, url: 'http://b', adopts: true}"), ":9: adopts is already set on line 8"},
		{upstream("password_file: ok"), ":8: both password and password_file"},
		{upstream("token: s3cret"), ":4: an upstream has both a token"},
		{edited("admin", "a:s3cret"), ":6: username holds a colon"},
		{edited("password: s3cret", ""), ":6: username has no password"},
		{edited("username: admin", ""), ":4: an upstream has a password but no username"},
		{edited("s3cret", "#s3cret"), ":7: password has no value"},
		{edited("s3cret", "[s3cret]"), ":7: password must be a single value"},
		{edited("s3cret", "${BLANK}"), ":7: password is empty"},
		{edited("s3cret", "s3cret${OSBPROXY_UNSET}"), ":7: the variable OSBPROXY_UNSET is not set"},
		{edited("s3cret", "${s3cret"), ":7: ${ starts no variable"},
		{edited("password:", "password_file:"), ":7: password_file cannot be read: no such file"},
		{edited("password: s3cret", "password_file: ."), ":7: password_file cannot be read: it is a folder"},
		{edited("password: s3cret", "password_file: empty"), ":7: password_file is empty"},
		{edited("password: s3cret", "password_file: two-lines"), ":7: password_file holds a line break"},
		{minimal[:strings.Index(minimal, "username")], ":2: nobody could call this broker"},
		{broker("platforms: []"), ":8: platforms is empty"},
		{broker("platforms: [{}]"), ":8: a platform needs"},
		{broker("platforms: [{token: Bearer s3cret}]"), ":8: token holds a space"},
		{broker("platforms: [{username: a, password: b,s3cret}]"), ":8: unknown key in a platform"},
		{upstream("ca_file: key"), ":8: ca_file holds no certificate"},
		{upstream("ca_file: half-bundle"), ":8: ca_file holds a certificate that is damaged"},
		{upstream("cert_file: cert"), ":8: a client certificate needs both"},
		{upstream("cert_file: cert\n" + inUpstream + "key_file: other-key"), ":9: key_file is not the private key"},
		{edited("https", "http") + inUpstream + "ca_file: cert", ":5: url is http"},
		{upstream("match:"), ":8: match has no terms"},
		{term("{path: 'context.[]', operator: Exists}"), `:8: path "context.[]" is not valid JSONPath`},
		{term("{path: 'context[{{}}]=-!', operator: Exists}"), "is not valid JSONPath"},
		{term("{path: status.ready, operator: Exists}"), "is not part of a provision request"},
		{term("{path: plan_id, operator: In, values: a}"), ":8: values must be a list"},
		{term("{path: plan_id, operator: Exists}, {path: plan_id, operator: DoesNotExist}"), ":8: this term contradicts"},
		{broker("policy: {send: some}"), ":8: send must be one of changed, all, merged"},
		{broker("policy: {aliases: {id_key: alias}}"), ":8: aliases.name_key and aliases.id_key"},
		{plan("policy: {aliases: {name_key: keyID}}"), ":8: aliases.name_key and aliases.id_key"},
		{broker("plans: [{plan: large}]"), ":8: a plan has no service"},
		{plan("updatable: [a], schemas: {update: ok}"), ":8: updatable stands in for schemas.update"},
		{plan("schemas: {create: bad-type}"), ":8: schemas.create: bad-type is unusable"},
		{plan("schemas: {bind: list}"), ":8: schemas.bind: list is not a schema"},
		{plan("values_files: [absent]"), "absent cannot be read"},
		{plan("values_files: [empty]"), "empty is empty"},
		{plan("values_files: [list]"), "list:1: values must be a map"},
		{plan("values_files: [tab]"), "tab:2: a tab"},
	} {
		_, err := NewWatcher(save(t, t.TempDir(), c[0], files...)).Load()
		faults, ok := errors.AsType[*Faults](err)
		if !ok || len(faults.List) != 1 || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\ngave %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestEveryFaultIsListedAtOnceInOrder(t *testing.T) {
	path := save(t, t.TempDir(), `brokers:
  - policy: {mode: x}
    name: sql
    upstreams:
      - &eu {name: eu, url: "https://a", token: a, timeout: 55}
      - {<<: *eu, name: us, pausd: true}
`)
	_, err := NewWatcher(path).Load()
	want := path + ":2: mode must be one of enforce, observe\n" +
		path + ":5: timeout has no unit; write 55s for seconds\n" +
		path + `:6: unknown key "pausd" in an upstream; did you mean paused?`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestWhatCouldComeToWorkIsAdmitted(t *testing.T) {
	c := admit(t, minimal+`        match: &terms [{path: parameters.no_such_key, operator: In, values: [007, ""]}]
      - {name: twin, url: "http://twin", match: *terms}
    plans: [{service: not-in-any-catalog}]
removed: [gone, sql/gone]
`)
	term := c.Brokers[0].Upstreams[1].Match[0]
	if term.Holds(map[string]any{}) || !term.Holds(map[string]any{"parameters": map[string]any{"no_such_key": "007"}}) || len(c.Removed) != 2 {
		t.Errorf("got %s", jsonOf(t, c.View()))
	}
}

// certificate returns, as PEM, a self-signed certificate for 127.0.0.1 and its key.
func certificate(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestTLSFilesReachAServerThatWantsAClientCertificate(t *testing.T) {
	text := minimal + inUpstream + "ca_file: cert\n" + inUpstream + "cert_file: cert\n" + inUpstream + "key_file: key"
	cert, key := certificate(t)
	c := admit(t, text, "cert", "\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n"), "key", key)

	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	must(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	answer, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: first(c).TLS}}).Get(server.URL)
	must(t, err)
	must(t, answer.Body.Close())

	cert, key = certificate(t)
	if renewed := admit(t, text, "cert", cert, "key", key); first(renewed).Connection == first(c).Connection || renewed.Hash == c.Hash {
		t.Error("a new certificate changed neither the connection nor the hash")
	}
}
