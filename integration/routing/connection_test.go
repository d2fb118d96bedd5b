package routing_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

// clientCertificate makes a self-signed certificate and its key, in PEM.
func clientCertificate(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	template.Subject.CommonName = "osbproxy"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	harness.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	harness.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestUpstreamsAreReachedByPrivateCAClientCertificateAndProxy(t *testing.T) {
	t.Parallel()
	cert, key := clientCertificate(t)
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(cert))
	private, mutual, plain := harness.NewBroker(t, harness.BrokerOptions{TLS: true}), harness.NewBroker(t, harness.BrokerOptions{TLS: true, ClientCAs: clients}), newBroker(t)

	var proxied atomic.Int64
	relay := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DisableKeepAlives: true}}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:hush")) || "http://"+r.URL.Host != plain.URL {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method == http.MethodPut {
			proxied.Add(1)
		}
		relay.ServeHTTP(w, r)
	}))
	defer gateway.Close()

	p := harness.StartProxy(t, harness.ProxyOptions{
		Files: map[string]string{"tls/ca.pem": private.CA(), "tls/cert.pem": cert, "tls/key.pem": key},
		Config: "brokers:\n" +
			broker("private", private.Upstream("only", "ca_file: tls/ca.pem")) +
			broker("untrusted", private.Upstream("only")) +
			broker("mutual", mutual.Upstream("only", "ca_file: tls/ca.pem", "cert_file: tls/cert.pem", "key_file: tls/key.pem")) +
			broker("anonymous", mutual.Upstream("only", "ca_file: tls/ca.pem")) +
			broker("proxied", plain.Upstream("only", `proxy_url: "`+strings.Replace(gateway.URL, "//", "//me:hush@", 1)+`"`)),
	})
	for _, name := range []string{"private", "mutual", "proxied"} {
		p.At("/"+name).Provision("db", "").Want(201)
	}
	harness.Equal(t, "provisions through the HTTP proxy", proxied.Load(), 1)
	for _, name := range []string{"untrusted", "anonymous"} {
		wantPause(t, p.At("/"+name).Provision("other", ""), `"only"`)
		waitCondition(t, p, name, "Ready=False/Unreachable")
		p.WaitLog(`"broker":"`+name+`"`, "certificate")
	}
	harness.Lacks(t, "the configuration and the log", string(p.AdminGet("/config").Body)+p.Logs(), "hush", "PRIVATE KEY")
}
