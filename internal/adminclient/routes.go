package adminclient

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"osbproxy/internal/adminapi"
)

func brokerPath(name string) string { return "/brokers/" + url.PathEscape(name) }

func instancePath(broker, id string) string {
	return brokerPath(broker) + "/instances/" + url.PathEscape(id)
}

func credentialPath(in adminapi.Instance, id string) string {
	return instancePath(in.Broker, in.ID) + "/credentials/" + url.PathEscape(id)
}

// Brokers returns the broker of that name, or all for "".
func (c *Client) Brokers(ctx context.Context, name string) ([]adminapi.Broker, error) {
	if name == "" {
		return list[adminapi.Broker](ctx, c, "/brokers", adminapi.Query{})
	}
	b, err := get[adminapi.Broker](ctx, c, brokerPath(name), nil)
	return []adminapi.Broker{b}, err
}

// Config returns the configuration that the replica serves with.
func (c *Client) Config(ctx context.Context) (adminapi.Config, error) {
	return get[adminapi.Config](ctx, c, "/config", nil)
}

// Report returns a broker's counts of decisions.
func (c *Client) Report(ctx context.Context, broker string) (adminapi.Report, error) {
	return get[adminapi.Report](ctx, c, brokerPath(broker)+"/report", nil)
}

// Instances lists the fleet. Here and in every list, a Limit of 0 means all.
func (c *Client) Instances(ctx context.Context, q adminapi.Query) ([]adminapi.Instance, error) {
	return list[adminapi.Instance](ctx, c, "/instances", q)
}

// Instance returns one instance, by its ID.
func (c *Client) Instance(ctx context.Context, broker, id string, reveal bool) (adminapi.Instance, error) {
	return get[adminapi.Instance](ctx, c, instancePath(broker, id), values(adminapi.Query{Reveal: reveal}))
}

// Operations lists an instance's history.
func (c *Client) Operations(ctx context.Context, in adminapi.Instance, q adminapi.Query) ([]adminapi.Operation, error) {
	return list[adminapi.Operation](ctx, c, instancePath(in.Broker, in.ID)+"/operations", q)
}

// Preview says what would become of an update with this body.
func (c *Client) Preview(ctx context.Context, in adminapi.Instance, body []byte, reveal bool) (adminapi.Verdict, error) {
	v, _, err := call[adminapi.Verdict](ctx, c, http.MethodPost, instancePath(in.Broker, in.ID)+"/preview", values(adminapi.Query{Reveal: reveal}), body)
	return v, err
}

// Resync makes every key of an instance uncertain.
func (c *Client) Resync(ctx context.Context, in adminapi.Instance) (adminapi.Instance, error) {
	after, _, err := call[adminapi.Instance](ctx, c, http.MethodPost, instancePath(in.Broker, in.ID)+"/resync", nil, nil)
	return after, err
}

// Import records an instance, and reports whether it was new.
func (c *Client) Import(ctx context.Context, broker, id string, body []byte) (created bool, err error) {
	_, status, err := call[adminapi.Instance](ctx, c, http.MethodPut, instancePath(broker, id), nil, body)
	return status == http.StatusCreated, err
}

// Credentials lists the shared credentials of the fleet.
func (c *Client) Credentials(ctx context.Context, q adminapi.Query) ([]adminapi.Credential, error) {
	return list[adminapi.Credential](ctx, c, "/credentials", q)
}

// CredentialsOf lists the shared credentials of an instance.
func (c *Client) CredentialsOf(ctx context.Context, in adminapi.Instance, q adminapi.Query) ([]adminapi.Credential, error) {
	return list[adminapi.Credential](ctx, c, instancePath(in.Broker, in.ID)+"/credentials", q)
}

// Name makes an upstream's binding a shared credential.
func (c *Client) Name(ctx context.Context, in adminapi.Instance, id string, body []byte) (adminapi.Credential, error) {
	named, _, err := call[adminapi.Credential](ctx, c, http.MethodPut, credentialPath(in, id), nil, body)
	return named, err
}

// Retire has a credential take no new bindings.
func (c *Client) Retire(ctx context.Context, in adminapi.Instance, id string) (adminapi.Credential, error) {
	retired, _, err := call[adminapi.Credential](ctx, c, http.MethodPost, credentialPath(in, id)+"/retire", nil, nil)
	return retired, err
}

// Revoke unbinds a credential at its upstream, and reports whether that has confirmed it yet.
func (c *Client) Revoke(ctx context.Context, in adminapi.Instance, id string, force bool) (confirmed bool, err error) {
	_, status, err := call[struct{}](ctx, c, http.MethodDelete, credentialPath(in, id), url.Values{"force": {strconv.FormatBool(force)}}, nil)
	return status == http.StatusNoContent, err
}
