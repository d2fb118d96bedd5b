package main

import (
	"context"
	"fmt"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/render"
)

type credentialsCmd struct {
	List   listCredentialsCmd `cmd:"" default:"withargs" help:"List shared credentials, never with their secrets. This is the default."`
	Name   nameCmd            `cmd:"" help:"Share a binding that already exists at the upstream, under a name."`
	Retire retireCmd          `cmd:"" help:"Rotate: keep serving a credential's bindings, and make a new one at the next bind."`
	Revoke revokeCmd          `cmd:"" help:"Unbind a credential at the upstream now."`
}

func (*credentialsCmd) Help() string {
	return `Examples:

	osbproxy credentials
	osbproxy credentials retire orders-db reports`
}

type listCredentialsCmd struct {
	Instance string `arg:"" optional:"" help:"Only those of this instance, by ID or name."`
	State    string `env:"-" enum:",creating,live,retired,revoking,orphaned" default:"" placeholder:"STATE" help:"Only those that are creating, live, retired, revoking or orphaned."`
	Limit    uint16 `env:"-" placeholder:"N" help:"Only the newest N."`
	adminFlags
}

func (*listCredentialsCmd) Help() string {
	return `Examples:

	osbproxy credentials orders-db
	osbproxy credentials --state orphaned -o json`
}

func (c *listCredentialsCmd) Run(ctx context.Context) error {
	credentials, err := c.list(ctx)
	if err != nil {
		return err
	}
	return c.show(credentials, func(page *render.Page) { page.Credentials(credentials) })
}

func (c *listCredentialsCmd) list(ctx context.Context) ([]adminapi.Credential, error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	q := adminapi.Query{State: c.State, Limit: int(c.Limit)}
	if c.Instance == "" {
		q.Broker = c.Broker
		return client.Credentials(ctx, q)
	}
	in, err := client.Find(ctx, c.Broker, c.Instance)
	if err != nil {
		return nil, err
	}
	return client.CredentialsOf(ctx, in, q)
}

type nameCmd struct {
	instanceFlags
	Binding  string `arg:"" help:"The ID of the binding at the upstream."`
	Name     string `arg:"" help:"The alias by which others will share it."`
	Response string `env:"-" placeholder:"FILE" predictor:"file" help:"The broker's JSON answer to that bind (- for stdin), where the binding cannot be fetched."`
	Scope    string `env:"-" help:"Under \"scope: space\", the space's GUID or CLUSTER_ID/NAMESPACE. Default: the instance's."`
}

func (*nameCmd) Help() string {
	return `Examples:

	osbproxy credentials name orders-db 6f1d2b8e reports
	osbproxy credentials name orders-db 6f1d2b8e reports --response bind-answer.json`
}

func (c *nameCmd) Run(ctx context.Context) error {
	body := map[string]any{"name": c.Name}
	if c.Scope != "" {
		body["scope"] = c.Scope
	}
	if c.Response != "" {
		text, err := readText(c.Response, osb.MaxRequest)
		if err != nil {
			return err
		}
		if body["response"], err = jsonval.Parse(text); err != nil {
			return fmt.Errorf("%s is not the broker's JSON answer: %w", c.Response, err)
		}
	}
	client, in, err := c.find(ctx)
	if err != nil {
		return err
	}
	named, err := client.Name(ctx, in, c.Binding, jsonval.Encode(body))
	if err != nil {
		return err
	}
	return c.show(named, func(page *render.Page) {
		page.Line("Credential %s is %s under the name %q, with %s.", named.ID, named.State, named.Name, render.Count(named.Bindings, "binding"))
	})
}

type retireCmd struct {
	instanceFlags
	Credential string `arg:"" help:"The credential's ID, or the name of a live one."`
}

func (*retireCmd) Help() string {
	return `Then unbind and bind each app again. The old credential is revoked when its last binding goes.

Example:

	osbproxy credentials retire orders-db reports`
}

func (c *retireCmd) Run(ctx context.Context) error {
	client, in, err := c.find(ctx)
	if err != nil {
		return err
	}
	credential, err := client.FindCredential(ctx, in, c.Credential, true)
	if err == nil {
		credential, err = client.Retire(ctx, in, credential.ID)
	}
	if err != nil {
		return err
	}
	return c.show(credential, func(page *render.Page) {
		page.Line("Credential %s is %s, and still serves %s.", credential.ID, credential.State, render.Count(credential.Bindings, "binding"))
		page.Line("Unbind and bind each app again to move it to a new one.")
	})
}

type revokeCmd struct {
	instanceFlags
	Credential string `arg:"" help:"The credential's ID, or its name if no other has it."`
	Force      bool   `env:"-" help:"Revoke it even under its bindings, whose apps lose access."`
}

func (*revokeCmd) Help() string {
	return `For a secret that has leaked. To rotate without an outage, retire it instead.

Example:

	osbproxy credentials revoke orders-db reports --force`
}

func (c *revokeCmd) Run(ctx context.Context) error {
	client, in, err := c.find(ctx)
	if err != nil {
		return err
	}
	credential, err := client.FindCredential(ctx, in, c.Credential, false)
	if err != nil {
		return err
	}
	if credential.Bindings > 0 && !c.Force {
		return fmt.Errorf("credential %q has %s: retire it to rotate without an outage, or add --force to cut them off", credential.ID, render.Count(credential.Bindings, "binding"))
	}
	confirmed, err := client.Revoke(ctx, in, credential.ID, c.Force)
	if err != nil {
		return err
	}
	return c.show(struct {
		ID        string `json:"id"`
		Confirmed bool   `json:"confirmed"`
	}{credential.ID, confirmed}, func(page *render.Page) {
		if confirmed {
			page.Line("Credential %s is revoked.", credential.ID)
		} else {
			page.Line("Credential %s is handed out no more, but the upstream has not confirmed its end. The proxy keeps trying.", credential.ID)
		}
	})
}
