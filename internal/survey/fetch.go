package survey

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	platform "github.com/pmorie/go-open-service-broker-client/v2"

	"osbproxy/internal/catalog"
	"osbproxy/internal/config"
	"osbproxy/internal/osb"
	"osbproxy/internal/upstream"
)

// fetched is an upstream's catalog, or in err a clause that says what the upstream did instead.
type fetched struct {
	catalog *catalog.Catalog
	err     error
	// objection is why a platform's client could not read a catalog that the proxy can.
	objection error
}

// fetch has a real platform client ask for the catalog. That client knows no
// HTTP proxy and no version after 2.13, and drops fields and digits, so it asks
// through a relay on loopback that calls as the proxy does and keeps the bytes.
func fetch(ctx context.Context, u *config.Upstream) fetched {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fetched{err: fmt.Errorf("cannot be asked without a port on loopback: %w", err)}
	}
	token := rand.Text()
	ask := sync.OnceValues(func() (*catalog.Catalog, error) { return download(ctx, u) })
	relay := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// A failure is an empty answer, since the client writes a log file when it meets an error status.
		if c, err := ask(); err == nil {
			_, _ = w.Write(c.Raw) // the client reports an answer cut short
		}
	})}
	go relay.Serve(listener) //nolint:errcheck // the client reports a relay that is not there
	defer relay.Close()      //nolint:errcheck // its one answer has been read

	client, objection := platform.NewClient(&platform.ClientConfiguration{
		URL: "http://" + listener.Addr().String(), APIVersion: platform.LatestAPIVersion(),
		AuthConfig: &platform.AuthConfig{BearerConfig: &platform.BearerConfig{Token: token}},
	})
	if objection == nil {
		_, objection = client.GetCatalog()
	}
	if status, ok := platform.IsHTTPError(objection); ok && status.ResponseError != nil {
		objection = status.ResponseError
	}
	c, err := ask()
	return fetched{c, err, objection}
}

func download(ctx context.Context, u *config.Upstream) (*catalog.Catalog, error) {
	client := upstream.New(u)
	// Some brokers take only the very version that they were written for.
	for minor := osb.NewestMinor; minor >= osb.OldestMinor; minor-- {
		answer, err := client.Do(ctx, osb.Origin{Version: fmt.Sprintf("2.%d", minor)}.Request(http.MethodGet, osb.CatalogPath))
		if err != nil {
			return nil, fmt.Errorf("gave no catalog: %w; check its url, and that it is up", err)
		}
		switch answer.Status {
		case http.StatusPreconditionFailed:
		case http.StatusOK:
			c, err := catalog.Parse(answer.Body, nil)
			if err != nil {
				return nil, fmt.Errorf("answered with something that is not a catalog: %w; check its url", err)
			}
			return c, nil
		case http.StatusUnauthorized, http.StatusForbidden:
			return nil, fmt.Errorf("refused the credentials with status %d; check its username and password, or token", answer.Status)
		default:
			return nil, fmt.Errorf("answered GET %s with status %d; check its url, which ends before /v2", osb.CatalogPath, answer.Status)
		}
	}
	return nil, fmt.Errorf("takes no API version from 2.%d to 2.%d", osb.OldestMinor, osb.NewestMinor)
}
