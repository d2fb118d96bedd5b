package upstream

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"osbproxy/internal/config"
	"osbproxy/internal/osb"
)

func clientOf(t *testing.T, server *httptest.Server, timeout time.Duration) *Client {
	t.Helper()
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	return New(&config.Upstream{URL: address, Timeout: timeout})
}

func TestFaultSaysWhetherTheCallMayHaveArrived(t *testing.T) {
	raw := func(answer string) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err == nil {
				_, err = io.WriteString(conn, answer)
				err = errors.Join(err, conn.Close())
			}
			if err != nil {
				t.Error(err)
			}
		}))
	}
	stalled := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	for name, c := range map[string]struct {
		client *Client
		want   Fault
	}{
		"an untrusted certificate": {clientOf(t, httptest.NewTLSServer(http.NotFoundHandler()), time.Minute), Unreachable},
		"no answer":                {clientOf(t, raw(""), time.Minute), Dropped},
		"not HTTP":                 {clientOf(t, raw("hush\r\n\r\n"), time.Minute), Dropped},
		"half a body":              {clientOf(t, raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}"), time.Minute), Dropped},
		"a body that never ends":   {clientOf(t, stalled, time.Second), TimedOut},
	} {
		_, err := c.client.Do(t.Context(), &osb.Request{Method: http.MethodPut, Path: "/v2/x"})
		if failure, ok := errors.AsType[*Error](err); !ok || failure.Fault != c.want || strings.Contains(failure.Detail, "hush") {
			t.Errorf("%s: got %#v, want fault %d", name, err, c.want)
		}
	}
}

func TestCompressedAnswerIsReadAndLimitedAsPlainText(t *testing.T) {
	client := clientOf(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization") + r.Header.Get("Accept-Encoding"); got != "gzip" {
			t.Errorf("the caller's credentials or encodings came through: %s", got)
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		// The client stops reading at its limit.
		_, _ = packed.Write(make([]byte, osb.MaxAnswer+1))
		_ = packed.Close()
	})), time.Minute)
	req := &osb.Request{Method: http.MethodGet, Path: osb.CatalogPath, Header: http.Header{"Accept-Encoding": {"br"}, "Authorization": {"Bearer mine"}}}
	if answer, err := client.Do(t.Context(), req); err != nil || len(answer.Body) != osb.MaxAnswer+1 || answer.Header.Get("Content-Encoding") != "" {
		t.Errorf("a catalog was not unpacked: %v", err)
	}
	req.Path = "/v2/x"
	_, err := client.Do(t.Context(), req)
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Fault != Unreadable {
		t.Errorf("an answer past the limit gives %#v", err)
	}
}

func TestCatalogOver32MiBIsUnreadable(t *testing.T) {
	client := clientOf(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 32<<20+1)) // the client may stop reading
	})), time.Minute)
	_, err := client.Do(t.Context(), &osb.Request{Method: http.MethodGet, Path: osb.CatalogPath})
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Fault != Unreadable || !strings.Contains(failure.Detail, "32 MiB") {
		t.Errorf("got %#v", err)
	}
}
