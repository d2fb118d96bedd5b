package main

import (
	"fmt"
	"os"
	"slices"

	"osbproxy/internal/catalog"
	"osbproxy/internal/params"
	"osbproxy/internal/render"
)

type validateCmd struct {
	Catalog string `required:"" env:"-" placeholder:"FILE" predictor:"file" help:"A saved answer to GET /v2/catalog (- for stdin)."`
	Plan    string `required:"" env:"-" placeholder:"PLAN" help:"The plan's name or ID, or SERVICE/PLAN."`
	Update  bool   `xor:"kind" env:"-" help:"Use the update schema, not the create schema."`
	Bind    bool   `xor:"kind" env:"-" help:"Use the bind schema, not the create schema."`
	Strict  bool   `env:"-" help:"Take warnings for faults, such as an undeclared key or an unusable schema."`
	valueFlags
}

func (*validateCmd) Help() string {
	return `Needs no database, and creates nothing. Prints the converted parameters as JSON, ready for "cf create-service -c", or the faults and exits 1.

Examples:

	osbproxy validate --catalog catalog.json --plan small -f values.yaml -p storage_gb=20 > params.json
	osbproxy validate --catalog catalog.json --plan postgres/large --update -p 'tags=[a, b]'`
}

func (c *validateCmd) Run() error {
	if at := slices.Index(c.Values, "-"); at >= 0 && (c.Catalog == "-" || slices.Contains(c.Values[at+1:], "-")) {
		return usageError("stdin can be read only once: give - for one file")
	}
	saved, err := readCatalog(c.Catalog)
	if err != nil {
		return err
	}
	plan, err := findPlan(saved.Plans, c.Plan)
	if err != nil {
		return err
	}
	values, err := c.read()
	if err != nil {
		return err
	}
	checked := c.check(plan, values)
	if checked.Validation == params.NoSchema {
		checked.Warnings = append(checked.Warnings, "The plan publishes no schema for this, so nothing was validated.")
	}
	if c.Strict {
		checked.Faults, checked.Warnings = append(checked.Faults, checked.Warnings...), nil
	}
	for _, warning := range checked.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", render.Text(warning))
	}
	if len(checked.Faults) > 0 {
		return faultList("the parameters do not pass", checked.Faults)
	}
	if checked.Values == nil {
		checked.Values = map[string]any{}
	}
	page := render.New(os.Stdout)
	page.JSON(checked.Values)
	return page.Err()
}

// check does what the proxy does under the default policy.
func (c *validateCmd) check(plan *catalog.Plan, values params.Values) params.Checked {
	rules := params.Rules{Send: params.SendChanged, Convert: true, Validation: params.Strict, Undeclared: params.Warn}
	schemas := plan.Schemas()
	switch {
	case c.Update:
		// The create schema gives the fixed keys their types, so that they go as they did at creation.
		requested := values.Resolve(schemas.Update)
		for key, value := range values.Resolve(schemas.Create) {
			if !schemas.Update.Usable() || !schemas.Update.Updatable(key) {
				requested[key] = value
			}
		}
		d := params.Decide(params.Update{Requested: requested, Schema: schemas.Update, Create: schemas.Create, Rules: rules, PlanName: plan.Name})
		return params.Checked{Values: d.Converted, Validation: d.Validation, Warnings: d.Warnings, Faults: d.Faults}
	case c.Bind:
		requested, ours := values.Resolve(schemas.Bind), map[string]any{}
		for _, key := range []string{"alias", "keyID"} {
			if value, given := requested[key]; given && !schemas.Bind.Declares(key) {
				ours[key] = value
				delete(requested, key)
			}
		}
		checked := params.Check(requested, nil, schemas.Bind, rules)
		checked.Values = params.Merge(checked.Values, ours)
		return checked
	}
	return params.Check(values.Resolve(schemas.Create), nil, schemas.Create, rules)
}
