package harness

import (
	"context"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"osbproxy/internal/jsonval"
)

// Option changes a request. Later options win.
type Option func(*request)

type request struct {
	ctx           context.Context
	client        *http.Client
	header        http.Header
	query         url.Values
	fields        map[string]string // JSON text by member name
	body          *string
	service, plan *string
	sync          bool
}

// Plan sets plan_id, in the body or the query as the route has it; "" leaves it out.
func Plan(id string) Option { return func(r *request) { r.plan = &id } }

// Service sets service_id, as Plan does plan_id.
func Service(id string) Option { return func(r *request) { r.service = &id } }

// Field sets a member of the body to JSON text, sent byte for byte; "" leaves it out.
func Field(name, json string) Option { return func(r *request) { r.fields[name] = json } }

// Body replaces the whole body.
func Body(raw string) Option { return func(r *request) { r.body = &raw } }

// Query sets a query parameter; "" leaves it out.
func Query(name, value string) Option { return func(r *request) { r.query.Set(name, value) } }

// Operation names the operation to poll.
func Operation(token string) Option { return Query("operation", token) }

// Sync leaves out accepts_incomplete=true.
func Sync() Option { return func(r *request) { r.sync = true } }

// Header sets a header; "" leaves it out.
func Header(name, value string) Option { return func(r *request) { r.header.Set(name, value) } }

// Basic sets the caller's user name and password.
func Basic(username, password string) Option {
	return Header("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(username+":"+password)))
}

// Bearer sets the caller's token.
func Bearer(token string) Option { return Header("Authorization", "Bearer "+token) }

// Context lets a test hang up, by cancelling it.
func Context(ctx context.Context) Option { return func(r *request) { r.ctx = ctx } }

// Via sends the request with another client, such as one that trusts a certificate.
func Via(client *http.Client) Option { return func(r *request) { r.client = client } }

func newClient(t testing.TB) *http.Client {
	client := &http.Client{
		Timeout:       2 * Patience,
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func newRequest(client *http.Client, opts ...[]Option) *request {
	r := &request{ctx: context.Background(), client: client, header: http.Header{}, query: url.Values{}, fields: map[string]string{}}
	for _, opt := range slices.Concat(opts...) {
		opt(r)
	}
	return r
}

func (r *request) encodeBody() string {
	if r.body != nil {
		return *r.body
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(r.fields)) {
		if r.fields[name] != "" {
			members = append(members, quote(name)+":"+r.fields[name])
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

// send makes the call. The address is used as written, so it may hold a query.
func (r *request) send(t testing.TB, method, address, body string) (Answer, error) {
	empty := func(_ string, values []string) bool { return values[0] == "" }
	if maps.DeleteFunc(r.query, empty); len(r.query) > 0 {
		separator := "?"
		if strings.Contains(address, "?") {
			separator = "&"
		}
		address += separator + r.query.Encode()
	}
	a := Answer{t: t, request: method + " " + address}
	req, err := http.NewRequestWithContext(r.ctx, method, address, strings.NewReader(body))
	if err != nil {
		return a, err
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, r.header)
	maps.DeleteFunc(req.Header, empty)
	resp, err := r.client.Do(req)
	if err != nil {
		return a, err
	}
	defer func() { _ = resp.Body.Close() }()
	a.Status, a.Header = resp.StatusCode, resp.Header
	a.Body, err = io.ReadAll(resp.Body)
	return a, err
}

// must ends the test if a call got no answer.
func must(a Answer, err error) Answer {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("%s: %v", a.request, err)
	}
	return a
}

func quote(s string) string { return string(jsonval.Encode(s)) }
