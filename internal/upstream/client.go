// Package upstream makes HTTP calls to real brokers, and says for a failed
// call whether it may have arrived.
package upstream

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"osbproxy/internal/config"
	"osbproxy/internal/osb"
)

const (
	connectTimeout = 5 * time.Second
	// idleTimeout is below the five seconds after which common servers close
	// an idle connection: a call that meets such a close would be in doubt.
	idleTimeout = 4 * time.Second
)

// Fault is the way in which a call failed.
type Fault int

// The faults. Only Unreachable proves that the call had no effect.
const (
	Unreachable Fault = iota + 1
	TimedOut
	Dropped
	Unreadable
)

// Error is a call that brought no usable answer. Its text is for logs: it may
// name an address, but holds nothing of the request or the answer.
type Error struct {
	Fault  Fault
	Detail string
}

func (e *Error) Error() string { return e.Detail }

// Client calls one upstream over a connection pool of its own.
type Client struct {
	transport     *http.Transport
	base          string
	authorization []string
	timeout       time.Duration
}

// New makes a client. It opens no connection yet.
func New(cfg *config.Upstream) *Client {
	c := &Client{
		base:    strings.TrimRight(cfg.URL.String(), "/"),
		timeout: cfg.Timeout,
		transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: connectTimeout, KeepAlive: 15 * time.Second}).DialContext,
			TLSClientConfig:        cfg.TLS,
			TLSHandshakeTimeout:    connectTimeout,
			MaxIdleConnsPerHost:    64,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: 1 << 20,
		},
	}
	if cfg.ProxyURL != nil {
		c.transport.Proxy = http.ProxyURL(cfg.ProxyURL)
	}
	switch auth := cfg.Auth; {
	case auth.Token != "":
		c.authorization = []string{"Bearer " + auth.Token}
	case auth.Username != "":
		c.authorization = []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(auth.Username+":"+auth.Password))}
	}
	return c
}

// Do makes one call and reads the whole answer. It follows no redirect and
// never repeats a mutating call that may have arrived. Its error is an *Error.
func (c *Client) Do(ctx context.Context, req *osb.Request) (*osb.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	// The transport asks for a second connection only if the call provably
	// never left on the first, so the last attempt tells the whole story.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	out, err := http.NewRequestWithContext(ctx, req.Method, c.base+req.Path, bytes.NewReader(req.Body))
	if err != nil {
		return nil, &Error{Unreachable, "the request cannot be written as HTTP"}
	}
	out.URL.RawQuery, out.Header = req.RawQuery, c.header(req)

	resp, err := c.transport.RoundTrip(out)
	if err != nil {
		if !connected.Load() || refusedCertificate(err) {
			return nil, &Error{Unreachable, err.Error()}
		}
		return nil, c.interrupted(ctx)
	}
	defer resp.Body.Close() //nolint:errcheck // nothing is written through it

	limit := int64(osb.MaxAnswer)
	if req.Path == osb.CatalogPath {
		limit = osb.MaxCatalog
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, c.interrupted(ctx)
	}
	if int64(len(body)) > limit {
		return nil, &Error{Unreadable, fmt.Sprintf("the answer is larger than %d MiB", limit>>20)}
	}
	dropHopHeaders(resp.Header)
	return &osb.Answer{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}

// refusedCertificate reports whether the upstream ended the handshake over our
// certificate. Under TLS 1.3 we hear of it only after writing the request.
func refusedCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// interrupted leaves out the transport's own words, which can quote the answer.
func (c *Client) interrupted(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &Error{TimedOut, fmt.Sprintf("no answer within %s", c.timeout)}
	}
	return &Error{Dropped, "the connection ended before a whole HTTP answer"}
}
