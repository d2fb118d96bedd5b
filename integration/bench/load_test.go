//go:build extra

package bench

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"osbproxy/integration/harness"
)

// target is what a load is aimed at: the stub itself, the floor or the proxy.
type target struct {
	name, url string
	stub      *stub
	// filters says that the stub should get only the key that changed.
	filters bool
}

// conn is one HTTP/1.1 connection. It is lighter than an http.Client, whose
// work would be taken from the cores that are being measured.
type conn struct {
	net.Conn
	reader *bufio.Reader
	target
	prefix, head string
}

func dial(t target) (*conn, error) {
	u, err := url.Parse(t.url)
	if err != nil {
		return nil, err
	}
	c, err := net.Dial("tcp", u.Host)
	if err != nil {
		return nil, err
	}
	head := " HTTP/1.1\r\nHost: " + u.Host + "\r\nX-Broker-Api-Version: 2.17\r\nContent-Type: application/json\r\nAuthorization: Basic " +
		base64.StdEncoding.EncodeToString([]byte(harness.Username+":"+harness.Password)) + "\r\nContent-Length: "
	return &conn{c, bufio.NewReader(c), t, u.Path, head}, nil
}

func (c *conn) do(method, path, body string, want int) error {
	if _, err := io.WriteString(c, method+" "+c.prefix+path+c.head+strconv.Itoa(len(body))+"\r\n\r\n"+body); err != nil {
		return err
	}
	resp, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(resp.Body)
	if err = errors.Join(err, resp.Body.Close()); err == nil && resp.StatusCode != want {
		err = fmt.Errorf("%s: %s %s: %d %.300s", c.name, method, path, resp.StatusCode, answer)
	}
	return err
}

// work makes one request. No two connections get the same n modulo their number.
type work func(c *conn, n int) error

// run has connections do work, numbered from a start, until the limit is reached or the time is up, and returns their rate.
func run(b *testing.B, t target, connections, from, limit int, length time.Duration, do work) float64 {
	b.Helper()
	var done atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	began := time.Now()
	for first := range connections {
		group.Go(func() error {
			c, err := dial(t)
			if err != nil {
				return err
			}
			for n := from + first; n < limit && err == nil && ctx.Err() == nil && time.Since(began) < length; n += connections {
				err = do(c, n)
				done.Add(1)
			}
			return errors.Join(err, c.Close())
		})
	}
	harness.Must(b, group.Wait())
	return float64(done.Load()) / time.Since(began).Seconds()
}

// times is run for a number of requests.
func times(b *testing.B, t target, n int, do work) { run(b, t, 16, 0, n, 10*time.Minute, do) }

// during is run for a length of time. It starts anywhere in the fleet, so that no run finds only warm rows.
func during(b *testing.B, t target, connections int, length time.Duration, do work) float64 {
	return run(b, t, connections, rand.IntN(1<<30), 1<<40, length, do)
}

// fleet is a number of instances of one plan. Its size is a multiple of 16, so that no two connections share one.
type fleet struct {
	prefix, plan string
	size         int
	// rest is all parameters but key0, the one that changes.
	rest   string
	serial atomic.Int64
}

func newFleet(prefix, plan string, size, keys int) *fleet {
	var rest strings.Builder
	for i := 1; i < keys; i++ {
		if i%2 == 1 {
			fmt.Fprintf(&rest, `,"key%d":"value-of-key-%d"`, i, i)
		} else {
			fmt.Fprintf(&rest, `,"key%d":%d`, i, i*100)
		}
	}
	return &fleet{prefix: prefix, plan: plan, size: size, rest: rest.String()}
}

// path strides through the fleet, so that a short run touches rows all over the table.
func (f *fleet) path(n int) string {
	const stride = 7919
	return "/v2/service_instances/" + f.prefix + strconv.Itoa(n*stride%f.size)
}

func (f *fleet) body(parameters string) string {
	return `{"service_id":"` + harness.ServiceID + `","plan_id":"` + f.plan + `","context":{"platform":"kubernetes","namespace":"team","clusterid":"8263feba-9b8a-23ae-99ed-abcd1234feda"},"parameters":{` + parameters + `}}`
}

// send makes a request that gives key0 a new value, and checks that the stub got it.
func (f *fleet) send(c *conn, method, path string, want int) error {
	change := `"key0":` + strconv.FormatInt(f.serial.Add(1), 10)
	if err := c.do(method, path+"?accepts_incomplete=true", f.body(change+f.rest), want); err != nil || want == http.StatusAccepted {
		return err
	}
	arrived := `"parameters":{` + change + ","
	if c.filters && method == http.MethodPatch {
		arrived = `"parameters":{` + change + "}"
	}
	if !c.stub.received(path, arrived) {
		return fmt.Errorf("%s: the stub did not get %s for %s", c.name, arrived, path)
	}
	return nil
}

func (f *fleet) create(c *conn, n int) error {
	return f.send(c, http.MethodPut, f.path(n), http.StatusCreated)
}

func (f *fleet) update(c *conn, n int) error {
	return f.send(c, http.MethodPatch, f.path(n), http.StatusOK)
}

// provision makes an instance outside the fleet, under an ID as scattered as a platform's.
func (f *fleet) provision(c *conn, _ int) error {
	return f.send(c, http.MethodPut, "/v2/service_instances/"+uuid.NewString(), http.StatusCreated)
}

func (f *fleet) bind(c *conn, n int) error {
	return c.do(http.MethodPut, f.path(n)+"/service_bindings/"+uuid.NewString(), f.body(`"alias":"shared"`), http.StatusCreated)
}

func (f *fleet) begin(c *conn, n int) error {
	return f.send(c, http.MethodPut, f.path(n), http.StatusAccepted)
}

func (f *fleet) poll(c *conn, n int) error {
	return c.do(http.MethodGet, f.path(n)+"/last_operation?operation=resize", "", http.StatusOK)
}
