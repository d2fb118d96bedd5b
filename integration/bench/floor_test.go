//go:build extra

package bench

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"osbproxy/integration/harness"
)

// With these variables set, the test binary is the floor.
const (
	floorUpstream = "BENCH_FLOOR_UPSTREAM"
	floorDatabase = "BENCH_FLOOR_DATABASE"
)

func startFloor(b *testing.B, databaseURL string, s *stub) *process {
	b.Helper()
	harness.SQL(b, databaseURL, `CREATE TABLE floor (path text PRIMARY KEY, status integer NOT NULL)`)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), floorUpstream+"="+s.url, floorDatabase+"="+databaseURL)
	return start(b, cmd)
}

// serveFloor is the least that a proxy can do if it records before and after
// it forwards: a bare ReverseProxy with a durable one-row commit on each side.
func serveFloor(upstream, databaseURL string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	cfg, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return err
	}
	cfg.MaxConns = 16
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	if err != nil {
		return err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:  &http.Transport{MaxIdleConnsPerHost: 64},
		BufferPool: &buffers{},
		ModifyResponse: func(resp *http.Response) error {
			_, err := pool.Exec(context.Background(), `UPDATE floor SET status = $2 WHERE path = $1`, resp.Request.URL.Path, resp.StatusCode)
			return err
		},
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "msg=listening osb=http://%s admin=none\n", l.Addr())
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := pool.Exec(context.Background(), `INSERT INTO floor VALUES ($1, 0) ON CONFLICT (path) DO UPDATE SET status = 0`, r.URL.Path); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	})}
	return server.Serve(l)
}

// buffers spares the floor a 32 kB allocation for each answer.
type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*[]byte); ok {
		return *buf
	}
	return make([]byte, 32<<10)
}

func (b *buffers) Put(buf []byte) { b.pool.Put(&buf) }
