// Package adminclient calls a proxy's admin API.
package adminclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"osbproxy/internal/adminapi"
)

const (
	// timeout outlasts a call that waits for a lease and then for an upstream.
	timeout   = 3 * time.Minute
	maxAnswer = 1 << 30
)

// Error is a refusal by the API, or a search that found nothing. Status is 0 where no admin API answered.
type Error struct {
	Status int
	Detail string
}

func (e *Error) Error() string { return e.Detail }

func errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

func hasStatus(err error, status int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == status
}

// Client is safe for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
}

// New makes a client. The address may end in /api/v1 or /console, as it does when copied from elsewhere.
func New(address, token string, tlsConfig *tls.Config) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("--admin-url must be like http://127.0.0.1:8081, with no user or query")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the admin token holds a line break or control character: give the token alone")
	}
	base := strings.TrimRight(u.String(), "/")
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = tlsConfig, 64
	return &Client{strings.TrimSuffix(strings.TrimSuffix(base, "/console"), "/api/v1"), token, &http.Client{
		Transport: transport, Timeout: timeout,
		// The token goes to the address that was given, and to no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// call returns the answer's body as a T, or the zero T where it has none.
func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, body []byte) (value T, status int, err error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return value, 0, err
	}
	req.URL.RawQuery = query.Encode()
	req.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := c.http.Do(req)
	var answer []byte
	if err == nil {
		defer resp.Body.Close() //nolint:errcheck // nothing is written through it
		answer, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	}
	if err != nil {
		return value, 0, c.unreachable(ctx, err)
	}

	var problem adminapi.Problem
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch status = resp.StatusCode; {
	case kind == "application/problem+json" && json.Unmarshal(answer, &problem) == nil:
		return value, status, &Error{status, problem.Detail}
	case len(answer) == 0 && (status == http.StatusNoContent || status == http.StatusAccepted),
		status/100 == 2 && json.Unmarshal(answer, &value) == nil:
		return value, status, nil
	}
	return value, status, errorf(0, "%s answered with status %d, and not as an admin API does: check that --admin-url is the proxy's --admin-listen address", c.base, status)
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	fix := "check that the proxy is running, and --admin-url"
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		fix = "give its CA with --admin-ca-file, and a name in its certificate with --admin-url"
	}
	return errorf(0, "cannot reach %s (%v): %s", c.base, err, fix)
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	value, _, err := call[T](ctx, c, http.MethodGet, path, query, nil)
	return value, err
}

// list follows a list's pages to its end, or until it has q.Limit items.
func list[T any](ctx context.Context, c *Client, path string, q adminapi.Query) ([]T, error) {
	items := []T{}
	for {
		size := adminapi.MaxLimit
		if q.Limit > 0 {
			size = min(size, q.Limit-len(items))
		}
		query := values(q)
		query.Set("limit", strconv.Itoa(size))
		page, err := get[adminapi.List[T]](ctx, c, path, query)
		items, q.Cursor = append(items, page.Items...), page.Next
		if err != nil || page.Next == "" || q.Limit > 0 && len(items) >= q.Limit {
			return items, err
		}
	}
}

func values(q adminapi.Query) url.Values {
	query := url.Values{}
	for name, value := range map[string]string{
		"broker": q.Broker, "upstream": q.Upstream, "plan": q.Plan, "state": q.State, "q": q.Search, "kind": q.Kind, "cursor": q.Cursor,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if q.Drift != nil {
		query.Set("drift", strconv.FormatBool(*q.Drift))
	}
	if q.Reveal {
		query.Set("reveal", "true")
	}
	return query
}
