package main

import (
	"context"
	"errors"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/adminclient"
	"osbproxy/internal/catalog"
	"osbproxy/internal/jsonval"
	"osbproxy/internal/render"
)

type explainCmd struct {
	Reveal bool   `env:"-" help:"Show values too. It needs the admin token, and is logged."`
	Limit  uint16 `env:"-" placeholder:"N" help:"Only the newest N operations."`
	instanceFlags
}

func (*explainCmd) Help() string {
	return `Examples:

	osbproxy explain orders-db
	osbproxy explain orders-db --limit 1 --reveal`
}

func (c *explainCmd) Run(ctx context.Context) error {
	client, in, err := c.find(ctx)
	if err == nil && c.Reveal {
		in, err = client.Instance(ctx, in.Broker, in.ID, true)
	}
	if err != nil {
		return err
	}
	history, err := client.Operations(ctx, in, adminapi.Query{Reveal: c.Reveal, Limit: int(c.Limit)})
	if err != nil {
		return err
	}
	credentials, err := client.CredentialsOf(ctx, in, adminapi.Query{})
	if err != nil {
		return err
	}
	return c.show(struct {
		Instance    adminapi.Instance     `json:"instance"`
		Operations  []adminapi.Operation  `json:"operations"`
		Credentials []adminapi.Credential `json:"credentials"`
	}{in, history, credentials}, func(page *render.Page) { page.Explain(in, history, credentials) })
}

type previewCmd struct {
	valueFlags
	Plan   string `env:"-" placeholder:"PLAN" help:"Also change to this plan, by name or ID."`
	Reveal bool   `env:"-" help:"Show the parameters that would be forwarded. It is logged."`
	instanceFlags
}

func (*previewCmd) Help() string {
	return `Needs the admin token. Exits 1 if the update would be refused.

Examples:

	osbproxy preview orders-db -p region=eu -p storage_gb=40
	osbproxy preview orders-db -f params.json --plan large --reveal`
}

func (c *previewCmd) Run(ctx context.Context) error {
	values, err := c.read()
	if err != nil {
		return err
	}
	client, in, err := c.find(ctx)
	if err != nil {
		return err
	}
	body := map[string]any{"service_id": in.ServiceID}
	if parameters := values.Resolve(nil); parameters != nil {
		body["parameters"] = parameters
	}
	if c.Plan != "" {
		if body["plan_id"], err = c.planID(ctx, client, in); err != nil {
			return err
		}
	}
	verdict, err := client.Preview(ctx, in, jsonval.Encode(body), c.Reveal)
	if err != nil {
		return err
	}
	err = c.show(verdict, func(page *render.Page) { page.Preview(verdict) })
	if len(verdict.Errors) > 0 {
		return errors.New("the update would be refused")
	}
	return err
}

// planID looks among the plans of the instance's own service.
func (c *previewCmd) planID(ctx context.Context, client *adminclient.Client, in adminapi.Instance) (string, error) {
	brokers, err := client.Brokers(ctx, in.Broker)
	if err != nil {
		return "", err
	}
	var plans []*catalog.Plan
	for _, p := range brokers[0].Plans {
		if p.ServiceID == in.ServiceID {
			plans = append(plans, &catalog.Plan{ServiceID: p.ServiceID, ServiceName: p.ServiceName, ID: p.ID, Name: p.Name})
		}
	}
	plan, err := findPlan(plans, c.Plan)
	if err != nil {
		return "", err
	}
	return plan.ID, nil
}

type resyncCmd struct{ instanceFlags }

func (*resyncCmd) Help() string {
	return `Use it after a change that did not go through the proxy, such as one in the broker's dashboard. Nothing is sent now; the next update forwards every updatable key that it carries.

Example:

	osbproxy resync orders-db`
}

func (c *resyncCmd) Run(ctx context.Context) error {
	client, in, err := c.find(ctx)
	if err == nil {
		in, err = client.Resync(ctx, in)
	}
	if err != nil {
		return err
	}
	return c.show(in, func(page *render.Page) {
		page.Line("Instance %s is %s, with %s now uncertain. Its next update forwards every updatable key that it carries.", in.ID, in.State, render.Count(len(in.Parameters), "key"))
	})
}
