package api

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"osbproxy/broker"
	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
)

// adminCall is a request to the admin API, with its path and query read.
type adminCall struct {
	w http.ResponseWriter
	r *http.Request
	// id names the request in the log.
	id string

	broker               *broker.Broker
	instance, credential string
	query                adminapi.Query
	force                bool
}

func (c *adminCall) ctx() context.Context { return c.r.Context() }

// markPrivate sets the headers that every answer to an operator has.
func (c *adminCall) markPrivate() {
	h := c.w.Header()
	h.Set("X-Request-Id", c.id)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
}

// readPath reads whichever of broker, instance and credential the route has.
func (c *adminCall) readPath(service *broker.Service) (err error) {
	var name string
	for key, into := range map[string]*string{"broker": &name, "instance": &c.instance, "credential": &c.credential} {
		if !slices.Contains(chi.RouteContext(c.ctx()).URLParams.Keys, key) {
			continue
		}
		if *into, err = url.PathUnescape(chi.URLParam(c.r, key)); err != nil || *into == "" {
			return osb.BadRequest("The %s in the path is empty or wrongly escaped.", key)
		}
		if err := osb.CheckID(key+" ID", *into); err != nil {
			return err
		}
	}
	if name != "" {
		c.broker, err = service.Broker(name)
	}
	return err
}

// readQuery refuses a parameter that the route doesn't take, since a misspelt filter would select everything.
func (c *adminCall) readQuery(allowed []string) error {
	values, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return osb.BadRequest("The query cannot be read. Percent-encode its values.")
	}
	q := &c.query
	var drift bool
	texts := map[string]*string{
		"broker": &q.Broker, "upstream": &q.Upstream, "plan": &q.Plan, "state": &q.State, "q": &q.Search,
		"kind": &q.Kind, "credential_id": &q.CredentialID, "cursor": &q.Cursor,
	}
	flags := map[string]*bool{"reveal": &q.Reveal, "force": &c.force, "drift": &drift}
	for name, list := range values {
		switch value := list[0]; {
		// Asking to reveal is harmless where there is nothing to show, and still needs the admin token.
		case !slices.Contains(allowed, name) && name != "reveal":
			return osb.BadRequest("This route takes no query parameter %.100q. It takes: %s.", name, cmp.Or(strings.Join(allowed, ", "), "none"))
		case len(list) > 1:
			return osb.BadRequest("%s is given more than once. Give it once.", name)
		case texts[name] != nil:
			*texts[name] = value
		case flags[name] != nil:
			if value != "true" && value != "false" {
				return osb.BadRequest("%s must be true or false.", name)
			}
			*flags[name] = value == "true"
		case value != "":
			if q.Limit, err = strconv.Atoi(value); err != nil || q.Limit < 1 || q.Limit > adminapi.MaxLimit {
				return osb.BadRequest("limit must be a whole number from 1 to %d.", adminapi.MaxLimit)
			}
		}
	}
	if values.Has("drift") {
		q.Drift = &drift
	}
	return nil
}

// request reads the body as that of an OSB request about the route's instance and credential.
func (c *adminCall) request() (*osb.Request, error) {
	body, err := readBody(c.w, c.r)
	if err != nil {
		return nil, err
	}
	// Operators send files, and some editors start those with a byte order mark.
	req := &osb.Request{Method: c.r.Method, Header: http.Header{}, Body: bytes.TrimPrefix(body, []byte("\uFEFF")), InstanceID: c.instance, BindingID: c.credential}
	return req, req.Parse()
}
