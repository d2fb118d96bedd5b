package main

import (
	"context"
	"errors"
	"fmt"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/render"
)

type statusCmd struct{ adminFlags }

func (*statusCmd) Help() string {
	return `Exits 1 if a broker is not ready, or the last reload was refused.

Examples:

	osbproxy status
	osbproxy status --admin-url https://proxy.example.com:8081 --admin-token-file token -o json`
}

func (c *statusCmd) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	var status struct {
		Brokers []adminapi.Broker `json:"brokers"`
		Config  adminapi.Config   `json:"config"`
	}
	if status.Brokers, err = client.Brokers(ctx, c.Broker); err != nil {
		return err
	}
	if status.Config, err = client.Config(ctx); err != nil {
		return err
	}
	err = c.show(status, func(page *render.Page) { page.Status(status.Brokers, status.Config) })
	for _, b := range status.Brokers {
		if !b.Ready {
			err = errors.Join(err, fmt.Errorf("broker %s is not ready", b.Name))
		}
	}
	if len(status.Config.Faults) > 0 {
		err = errors.Join(err, errors.New("the last reload was refused"))
	}
	return err
}

type instancesCmd struct {
	Search   string `arg:"" optional:"" help:"The start of an ID or name."`
	Drift    bool   `env:"-" help:"Only instances with a withheld value."`
	Upstream string `env:"-" placeholder:"NAME" help:"Only those at this upstream."`
	Plan     string `env:"-" placeholder:"PLAN" help:"Only those of this plan, by name or ID."`
	State    string `env:"-" enum:",provisioning,ready,updating,deprovisioning,unknown,gone" default:"" placeholder:"STATE" help:"Only those that are provisioning, ready, updating, deprovisioning, unknown or gone."`
	Limit    uint16 `env:"-" placeholder:"N" help:"Only the newest N."`
	adminFlags
}

func (*instancesCmd) Help() string {
	return `Examples:

	osbproxy instances --drift
	osbproxy instances orders --broker sql -o json`
}

func (c *instancesCmd) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	q := adminapi.Query{Broker: c.Broker, Upstream: c.Upstream, Plan: c.Plan, State: c.State, Search: c.Search, Limit: int(c.Limit)}
	if c.Drift {
		q.Drift = &c.Drift
	}
	instances, err := client.Instances(ctx, q)
	if err != nil {
		return err
	}
	return c.show(instances, func(page *render.Page) { page.Instances(instances) })
}

type reportCmd struct{ adminFlags }

func (*reportCmd) Help() string {
	return `Under "mode: observe" it counts what enforce would have done.

Example:

	osbproxy report --broker sql`
}

func (c *reportCmd) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	brokers, err := client.Brokers(ctx, c.Broker)
	if err != nil {
		return err
	}
	reports := make([]struct {
		Broker string `json:"broker"`
		adminapi.Report
	}, len(brokers))
	for i, b := range brokers {
		reports[i].Broker = b.Name
		if reports[i].Report, err = client.Report(ctx, b.Name); err != nil {
			return err
		}
	}
	return c.show(reports, func(page *render.Page) {
		for i, r := range reports {
			if i > 0 {
				page.Line("")
			}
			page.Report(r.Broker, r.Report)
		}
	})
}
