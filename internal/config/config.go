// Package config reads and admits the configuration file.
//
// What can never work is refused whole, with every fault listed. What could
// come to work, such as an upstream that is down, is not this package's
// business: it reads files and variables, and nothing else. A Config never
// changes once loaded, so a request can finish on the one that it began with.
package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"osbproxy/internal/selector"
)

const defaultTimeout = 55 * time.Second

// Config is an admitted configuration.
type Config struct {
	// File is empty for one made by Single.
	File    string
	Brokers []*Broker
	// Removed confirms removals, each as BROKER or BROKER/UPSTREAM.
	Removed []string
	// Hash is the same, in hex, for the same meaning however the files are
	// saved. It may be shown, so secrets don't enter it: an equal Hash does not
	// mean that a reload can be skipped.
	Hash string
}

// Credentials hold a Username and Password, or a Token, or nothing.
type Credentials struct{ Username, Password, Token string }

// Broker is what a platform registers: one URL on the proxy.
type Broker struct {
	Name string
	// Path is "/", or like "/a/b" with no trailing slash.
	Path          string
	PreviousNames []string
	// Platforms is who may call. It is never empty.
	Platforms []Credentials
	Upstreams []*Upstream
	Policy    Policy
	Plans     []PlanRule
}

// Upstream is a real broker behind a Broker.
type Upstream struct {
	Name          string
	PreviousNames []string
	// URL has no trailing slash, user, query or fragment.
	URL *url.URL
	// Auth is empty where the upstream asks for none, or for a certificate only.
	Auth    Credentials
	Timeout time.Duration
	// TLS is nil where the defaults apply.
	TLS *tls.Config
	// ProxyURL may hold a password.
	ProxyURL       *url.URL
	Paused, Adopts bool
	Match          []selector.Term
	// Connection is equal where an HTTP client can be kept over a reload. It is
	// a digest of secrets, so it is never shown.
	Connection string

	tlsFiles tlsFiles
}

// Single is the short form: one broker at "/" with one upstream, both named
// "default". Platforms call it with the upstream's own credentials.
func Single(rawURL, username, password string) (*Config, error) {
	address, urlErr := upstreamURL(rawURL)
	err := errors.Join(
		ofFlag("--broker-url", urlErr),
		ofFlag("--broker-username", checkUsername(username)),
		ofFlag("--broker-password", checkPassword(password)),
	)
	if err != nil {
		return nil, err
	}
	u := &Upstream{Name: "default", URL: address, Auth: Credentials{Username: username, Password: password}, Timeout: defaultTimeout}
	u.Connection = u.connection()
	c := &Config{Brokers: []*Broker{{
		Name: "default", Path: "/", Platforms: []Credentials{u.Auth}, Upstreams: []*Upstream{u}, Policy: defaultPolicy(),
	}}}
	c.Hash = c.hash()
	return c, nil
}

func ofFlag(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %w", flag, err)
}
