package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// ports are the proxy's listeners. Admin is nil where one port serves both.
type ports struct {
	osb, admin       net.Listener
	osbURL, adminURL string
}

func listen(c *serveCmd) (*ports, error) {
	address := "127.0.0.1:8080"
	if port := os.Getenv("PORT"); port != "" {
		address = ":" + port
	}
	address = cmp.Or(c.Listen, address)
	url, err := c.Database.url()
	if err != nil {
		return nil, err
	}
	opener := portOpener{loopbackOnly: url == "" && c.Database.DataDir == ""}
	if opener.tls, err = serverTLS(c.TLSCert, c.TLSKey); err != nil {
		return nil, err
	}

	p := &ports{}
	if p.osb, p.osbURL, err = opener.open("listen", address); err != nil {
		return nil, err
	}
	if p.adminURL = p.osbURL; !sameAddress(c.AdminListen, address) {
		if p.admin, p.adminURL, err = opener.open("admin-listen", c.AdminListen); err != nil {
			p.close()
			return nil, err
		}
	}
	return p, nil
}

// sameAddress sees through spelling. Port 0 stands for any free one, so two of those are two ports.
func sameAddress(a, b string) bool {
	x, errX := net.ResolveTCPAddr("tcp", a)
	y, errY := net.ResolveTCPAddr("tcp", b)
	return errX == nil && errY == nil && x.Port == y.Port && x.Port != 0 && (x.IP.Equal(y.IP) || everywhere(x) && everywhere(y))
}

func everywhere(at *net.TCPAddr) bool { return at.IP == nil || at.IP.IsUnspecified() }

// close is for a start that fails, whose own error says more than a listener's could.
func (p *ports) close() {
	for _, l := range []net.Listener{p.osb, p.admin} {
		if l != nil {
			_ = l.Close()
		}
	}
}

type portOpener struct {
	loopbackOnly bool
	tls          *tls.Config
}

// open returns a listener, and the URL by which this machine reaches it.
func (o portOpener) open(flag, address string) (net.Listener, string, error) {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, "", usageError("--%s %q is not an address: give HOST:PORT, such as 127.0.0.1:8080", flag, address)
	}
	if o.loopbackOnly && !at.IP.IsLoopback() {
		return nil, "", usageError("--%s %s is beyond loopback, so the state must be kept on purpose: give --database-url, or a --data-dir on a disk that lasts", flag, address)
	}
	l, err := net.ListenTCP("tcp", at)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s (%w): stop what uses that port, or give another with --%s", address, errors.Unwrap(err), flag)
	}
	host := l.Addr().String()
	if everywhere(at) {
		host = "127.0.0.1" + host[strings.LastIndex(host, ":"):]
	}
	if o.tls != nil {
		return tls.NewListener(l, o.tls), "https://" + host, nil
	}
	return l, "http://" + host, nil
}

// serverTLS returns nil without a certificate. A renewed one is picked up
// within seconds; while the two files don't match, the old one serves.
func serverTLS(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, usageError("--tls-cert and --tls-key go together: give both")
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must name a certificate and its key, in PEM: %w", err)
	}
	var (
		mu      sync.Mutex
		current = &first
		readAt  = time.Now()
	)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) > 5*time.Second {
			readAt = time.Now()
			if next, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				current = &next
			}
		}
		return current, nil
	}}, nil
}

func (s *server) serve(l net.Listener, handler http.Handler) {
	srv := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		// Longer than load balancers keep a connection, so that they are the ones to close it.
		IdleTimeout: 2 * time.Minute,
		// An operation of 10,000 characters takes up to 120 kB in a query.
		MaxHeaderBytes: 256 << 10,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.servers = append(s.servers, srv)
	go func() {
		if err := srv.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
}
