package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/params"
)

func stamp(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format(time.RFC3339)
}

func dash(text string) string { return cmp.Or(text, "-") }

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Status shows each upstream, then every condition that asks for attention.
func (p *Page) Status(brokers []adminapi.Broker, config adminapi.Config) {
	rows := [][]string{{"BROKER", "PATH", "UPSTREAM", "READY", "PLANS", "CATALOG FETCHED"}}
	conditions := [][]string{{"BROKER", "CONDITION", "SINCE", "MESSAGE"}}
	for _, b := range brokers {
		for _, u := range b.Upstreams {
			plans := 0
			for _, plan := range b.Plans {
				if !plan.Delisted && slices.Contains(plan.Upstreams, u.Name) {
					plans++
				}
			}
			ready := yesNo(u.Ready)
			if u.Paused {
				ready = "paused"
			}
			rows = append(rows, []string{b.Name, b.Path, u.Name, ready, strconv.Itoa(plans), stamp(u.CatalogFetchedAt)})
		}
		for _, c := range b.Conditions {
			if c.Type != "Ready" || c.Status != "True" {
				conditions = append(conditions, []string{b.Name, c.Type + "=" + c.Status, stamp(c.Since), c.Message})
			}
		}
	}
	p.Table("", rows)
	if len(conditions) > 1 {
		p.Line("")
		p.Table("", conditions)
	}
	p.Line("")
	p.Line("Configuration %.12s, loaded %s.", config.Hash, stamp(config.LoadedAt))
	for _, fault := range config.Faults {
		p.Line("The last reload was refused: %s", fault)
	}
}

// Instances shows an instance to a line.
func (p *Page) Instances(instances []adminapi.Instance) {
	if len(instances) == 0 {
		p.Line("No instances were found.")
		return
	}
	rows := [][]string{{"ID", "NAME", "BROKER", "UPSTREAM", "PLAN", "STATE", "CREATED", "DRIFT"}}
	for _, in := range instances {
		rows = append(rows, []string{
			in.ID, dash(in.Name), in.Broker, in.Upstream, dash(cmp.Or(in.PlanName, in.PlanID)), in.State,
			stamp(in.CreatedAt), dash(strings.Join(sortedKeys(in.Withheld), ", ")),
		})
	}
	p.Table("", rows)
}

// Credentials shows a credential to a line.
func (p *Page) Credentials(credentials []adminapi.Credential) {
	if len(credentials) == 0 {
		p.Line("No shared credentials were found.")
		return
	}
	rows := [][]string{{"ID", "NAME", "INSTANCE", "BROKER", "STATE", "BINDINGS", "SCOPE", "CREATED"}}
	for _, c := range credentials {
		rows = append(rows, []string{c.ID, dash(c.Name), c.InstanceID, c.Broker, credentialState(c), strconv.Itoa(c.Bindings), dash(c.Scope), stamp(c.CreatedAt)})
	}
	p.Table("", rows)
}

func credentialState(c adminapi.Credential) string {
	if c.Pinned {
		return c.State + ", pinned"
	}
	return c.State
}

// Report shows how often each key of each plan met each decision.
func (p *Page) Report(broker string, r adminapi.Report) {
	if r.Updates == 0 {
		p.Line("Broker %s: no updates yet.", broker)
		return
	}
	p.Line("Broker %s: %s since %s.", broker, Count(r.Updates, "update"), stamp(r.Since))
	decisions := []params.Decision{params.Changed, params.Unchanged, params.Withheld, params.Uncertain, params.Always, params.Required}
	for _, plan := range r.Plans {
		p.Line("")
		p.Line("  Plan %s: %s, %d only observed, %s.", cmp.Or(plan.PlanName, plan.PlanID), Count(plan.Updates, "update"), plan.Observed, Count(plan.Refusals, "refusal"))
		header := []string{"KEY"}
		for _, d := range decisions {
			header = append(header, strings.ToUpper(string(d)))
		}
		rows := [][]string{append(header, "REFUSALS")}
		for _, key := range sortedKeys(plan.Keys) {
			row := []string{key}
			for _, d := range decisions {
				row = append(row, strconv.Itoa(plan.Keys[key].Decisions[d]))
			}
			rows = append(rows, append(row, strconv.Itoa(plan.Keys[key].Refusals)))
		}
		if len(rows) > 1 {
			p.Table("  ", rows)
		}
	}
}
