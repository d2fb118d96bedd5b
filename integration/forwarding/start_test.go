package forwarding_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

func TestFailedStartSaysWhatToDoInOneLine(t *testing.T) {
	t.Parallel()
	b, p := start(t, harness.BrokerOptions{})
	p.Provision("db", "").Want(201)
	const otherKey = "aHVzaGh1c2hodXNoaHVzaGh1c2hodXNoaHVzaGh1c2g="
	usual := []string{
		"OSBPROXY_BROKER_URL=" + b.URL, "OSBPROXY_BROKER_USERNAME=admin", "OSBPROXY_BROKER_PASSWORD=hush",
		"OSBPROXY_LISTEN=127.0.0.1:0", "OSBPROXY_ADMIN_LISTEN=127.0.0.1:0",
	}
	taken := strings.TrimPrefix(p.URL(), "http://")
	for _, c := range []struct {
		args, env string
		code      int
		says      string
	}{
		{"--lisen x", "", 2, `did you mean "--listen"`},
		{"--database-url= postgres://me:hush@host/db", "", 2, "an argument too many"},
		{"--broker-password -hush", "", 2, "--broker-password=VALUE"},
		{"--log-level loud", "", 2, "debug"},
		{"--shutdown-timeout 60", "", 2, "with a unit"},
		{"--max-in-flight 0", "", 2, "at least 1"},
		{"--listen 8080", "", 2, "HOST:PORT"},
		{"--broker-url=", "", 2, "give --broker-url"},
		{"--broker-url https://admin:hush@broker.example.com", "", 2, "must not hold credentials"},
		{"--broker-username= --broker-password=", "", 2, "--broker-password is empty"},
		{"--broker-password-file password", "", 2, "give one"},
		{"--broker-password= --broker-password-file missing", "", 1, "missing"},
		{"--config osbproxy.yaml", "", 2, "exclude each other"},
		{"--tls-cert cert.pem", "", 2, "give both"},
		{"--viewer-token " + harness.AdminToken, "", 2, "give each its own"},
		{"--listen " + taken, "", 1, "give another with --listen"},
		{"--admin-listen " + taken, "", 1, "give another with --admin-listen"},
		{"--database-url postgres://me:hush@" + freeAddress(t) + "/db", "", 1, "check --database-url"},
		{"--database-url postgres://me:hush%@host/db", "", 1, "percent-encoded"},
		{"--encryption-key=", "", 2, "osbproxy keygen"},
		{"--encryption-key hush", "", 1, "osbproxy keygen"},
		{"--encryption-key " + otherKey, "", 1, "--encryption-key"},
		{"--database-url= --listen 0.0.0.0:0", "", 2, "--data-dir"},
		{"--database-url= --admin-listen :0", "", 2, "--data-dir"},
		{"--database-url= --listen=", "PORT=0", 2, "beyond loopback"},
	} {
		result := harness.Run(t, slices.Concat(p.Env(), usual, strings.Fields(c.env)), strings.Fields("serve "+c.args)...)
		harness.Equal(t, c.args+": exit code", result.Code, c.code)
		harness.Equal(t, c.args+": lines in "+result.Stderr, strings.Count(result.Stderr, "\n"), 1)
		harness.Holds(t, c.args, result.Stderr, c.says)
		harness.Lacks(t, c.args, result.Stderr+result.Stdout, "hush", otherKey, harness.AdminToken)
	}
}

func TestSecretFlagsReadTheirFileTwins(t *testing.T) {
	t.Parallel()
	b, database := harness.NewBroker(t, harness.BrokerOptions{}), testdb.New(t)
	opts := harness.ProxyOptions{DatabaseURL: database, Files: map[string]string{}, Args: []string{"--broker-url", b.URL, "--broker-username", harness.Username}}
	for flag, value := range map[string]string{
		"broker-password": harness.Password, "database-url": database, "encryption-key": harness.EncryptionKey,
		"admin-token": harness.AdminToken, "viewer-token": harness.ViewerToken,
	} {
		opts.Files[flag] = "\ufeff" + value + "\r\n\r\n"
		opts.Args = append(opts.Args, "--"+flag+"-file", flag)
		opts.Env = append(opts.Env, "OSBPROXY_"+strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))+"=")
	}
	p := harness.StartProxy(t, opts)
	p.Provision("db", "").Want(201)
	p.AdminGet("/instances", harness.Bearer(harness.ViewerToken))
	p.WriteFile("broker-password", "rotated")
	p.Admin("POST", "/config/reload", "").Want(200)
	p.Catalog().Want(401)
	p.Catalog(harness.Basic(harness.Username, "rotated")).Want(200)
}

func TestOnePortServesBothAndGuardsMetrics(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	b, p := start(t, harness.BrokerOptions{}, "--listen", address, "--admin-listen", strings.Replace(address, "127.0.0.1", "localhost", 1))
	harness.Equal(t, "the admin URL", p.AdminURL(), p.URL())
	p.Provision("a/b", "").Want(201)
	harness.Equal(t, "the ID at the broker", b.Last(harness.Provision).Instance, "a/b")
	p.AdminGet(harness.InstancePath("default", "a/b"))
	p.Do("GET", "/api/v1/instances", "").Want(401)
	p.Do("GET", "/metrics", "").Want(401)
	p.Probe("/metrics").Want(401)
	p.Probe("/metrics", harness.Bearer(harness.ViewerToken)).Want(200)
	p.Probe("/healthz").Want(200)
	p.Probe("/readyz").Want(200)
}

func TestTLSCoversBothPortsAndIsRenewedAndNoTokenAdmitsNobody(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(http.NotFoundHandler())
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	harness.Must(t, err)
	p := harness.StartProxy(t, harness.ProxyOptions{
		Broker: harness.NewBroker(t, harness.BrokerOptions{}),
		Files: map[string]string{
			"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})),
			"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		},
		Args: []string{"--tls-cert", "cert.pem", "--tls-key", "key.pem", "--admin-token=", "--viewer-token="},
	})
	trusting := harness.Via(donor.Client())
	harness.Holds(t, "the URLs", p.URL()[:6]+p.AdminURL()[:6], "https:https:")
	p.Provision("db", "", trusting).Want(201)
	p.Probe("/readyz", trusting).Want(200)
	for _, token := range []string{"", harness.AdminToken} {
		harness.Holds(t, "the refusal", p.Admin("GET", "/instances", "", trusting, harness.Bearer(token)).Want(401).Text("detail"), "--admin-token")
	}
	old := donor.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if conn, err := tls.Dial("tcp", strings.TrimPrefix(p.URL(), "https://"), old); err == nil {
		t.Error("TLS 1.1 was accepted", conn.Close())
	}

	renewed := *donor.Certificate()
	renewed.SerialNumber = big.NewInt(2)
	der, err := x509.CreateCertificate(rand.Reader, &renewed, &renewed, renewed.PublicKey, donor.TLS.Certificates[0].PrivateKey)
	harness.Must(t, err)
	p.WriteFile("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	harness.Eventually(t, "the renewed certificate", func() bool {
		// Only which certificate is shown matters here.
		conn, err := tls.Dial("tcp", strings.TrimPrefix(p.URL(), "https://"), &tls.Config{InsecureSkipVerify: true})
		harness.Must(t, err)
		harness.Must(t, conn.Close())
		return bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, der)
	})
}

func TestShutdownFinishesRequestsInFlightUntilItsTimeout(t *testing.T) {
	t.Parallel()
	b, p := start(t, harness.BrokerOptions{})
	hold := b.Hold(harness.Provision)
	held := inBackground(func() (harness.Answer, error) { return p.Try.Provision("db", `{"size":1}`) })
	hold.Arrived()
	address := strings.TrimPrefix(p.URL(), "http://")
	p.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", address)
		return err != nil || conn.Close() != nil
	})
	hold.Release()
	answer, err := held()
	harness.Must(t, err)
	answer.Want(201)
	harness.Equal(t, "the exit code", p.Wait(), 0)

	p.Options.Args = []string{"--shutdown-timeout", "100ms"}
	p.Start()
	harness.Equal(t, "the state", p.AdminGet(harness.InstancePath("default", "db")).Text("state"), "ready")
	hold = b.Hold(harness.Update)
	held = inBackground(func() (harness.Answer, error) { return p.Try.Update("db", `{"size":2}`) })
	hold.Arrived()
	p.Stop()
	if answer, err := held(); err == nil {
		t.Errorf("a request past the timeout got %s", answer)
	}
	harness.Holds(t, "the log", p.Logs(), "--shutdown-timeout ran out")
}
