package main

import (
	"context"
	"errors"
	"strings"

	"osbproxy/broker"
	"osbproxy/internal/config"
	"osbproxy/internal/render"
	"osbproxy/internal/survey"
	"osbproxy/store"
)

type checkCmd struct {
	Brokers brokerFlags `embed:""`

	Offline bool   `help:"Fetch no catalog."`
	Catalog string `env:"-" placeholder:"FILE" predictor:"file" help:"Read this saved catalog (- for stdin), and fetch none."`
	Broker  string `env:"-" placeholder:"NAME" help:"Show only this broker's catalogs; with --catalog, apply its settings."`

	DatabaseURL     string `name:"database-url" placeholder:"URL" help:"Also check that no instance in this database loses its broker or upstream. Nothing is written."`
	DatabaseURLFile string `name:"database-url-file" placeholder:"FILE" predictor:"file" help:"File that holds --database-url."`
	outputFlag
}

func (*checkCmd) Help() string {
	return `Admits the configuration as serve does, then fetches each catalog as a platform would. Exits 1 on a fault, such as an upstream that cannot be reached. An unusable schema is only a warning.

Examples:

	osbproxy check --config osbproxy.yaml
	osbproxy check --config osbproxy.yaml --offline --database-url-file db-url
	osbproxy check --catalog catalog.json`
}

func (c *checkCmd) Run(ctx context.Context) error {
	report := survey.NewReport()
	verdict, err := c.survey(ctx, report)
	if faults, refused := errors.AsType[*config.Faults](err); refused {
		for _, fault := range faults.List {
			report.Faults = append(report.Faults, fault.String())
		}
	} else if err != nil {
		return err
	}
	err = c.show(report, func(page *render.Page) {
		if page.Survey(report); len(report.Faults) == 0 {
			page.Line("%s: no faults, %s.", verdict, render.Count(len(report.Warnings), "warning"))
		}
	})
	if len(report.Faults) > 0 {
		return faultList("the check found "+render.Count(len(report.Faults), "fault"), report.Faults)
	}
	return err
}

// faultList is an error with one fault to a line.
func faultList(lead string, faults []string) error {
	lines := []string{lead + ":"}
	for _, fault := range faults {
		lines = append(lines, render.Text(fault))
	}
	return errors.New(strings.Join(lines, "\n  "))
}

// survey fills the report in, and says what it has looked at.
func (c *checkCmd) survey(ctx context.Context, report *survey.Report) (string, error) {
	var (
		checked []string
		brokers []*config.Broker
	)
	switch {
	case c.Brokers.Config != "" || c.Brokers.BrokerURL != "":
		cfg, _, err := c.Brokers.read()
		if err != nil {
			return "", err
		}
		if brokers, err = c.pick(cfg); err != nil {
			return "", err
		}
		checked = append(checked, "the configuration")
		url, err := secret("database-url", c.DatabaseURL, c.DatabaseURLFile)
		if url != "" && err == nil {
			checked, err = append(checked, "the database"), admit(ctx, url, cfg)
		}
		if err != nil {
			return "", err
		}
	case c.Catalog == "":
		return "", usageError("there is nothing to check: give --config, --broker-url or --catalog")
	case c.Broker != "":
		return "", usageError("--broker names a broker of the configuration: give --config too")
	}

	switch {
	case c.Catalog != "" && len(brokers) > 1:
		return "", usageError("the configuration has several brokers: say with --broker whose catalog this is")
	case c.Catalog != "":
		saved, err := readCatalog(c.Catalog)
		if err != nil {
			return "", err
		}
		report.AddSaved(c.Catalog, saved, append(brokers, nil)[0])
	case !c.Offline:
		report.Fetch(ctx, brokers)
	}
	if n := len(report.Catalogs); n > 0 {
		checked = append(checked, render.Count(n, "catalog"))
	}
	return "Checked " + strings.Join(checked, " and "), ctx.Err()
}

func (c *checkCmd) pick(cfg *config.Config) ([]*config.Broker, error) {
	if c.Broker == "" {
		return cfg.Brokers, nil
	}
	var names []string
	for _, b := range cfg.Brokers {
		if b.Name == c.Broker {
			return []*config.Broker{b}, nil
		}
		names = append(names, b.Name)
	}
	return nil, usageError("the configuration has no broker %q: it has %s", c.Broker, strings.Join(names, ", "))
}

func admit(ctx context.Context, url string, cfg *config.Config) error {
	db, err := store.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	return broker.Admit(ctx, db, cfg)
}
