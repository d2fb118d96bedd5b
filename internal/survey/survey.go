// Package survey says what the proxy would make of a broker's catalog, without a database.
package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"osbproxy/internal/catalog"
	"osbproxy/internal/config"
	"osbproxy/internal/params"
)

// Report is what a check found. A fault stops a broker from working; a warning doesn't.
type Report struct {
	Catalogs []Catalog `json:"catalogs"`
	Warnings []string  `json:"warnings"`
	Faults   []string  `json:"faults"`
}

// Catalog is the plans of one upstream or file.
type Catalog struct {
	// Source is BROKER/UPSTREAM, or a file's name.
	Source string `json:"source"`
	Plans  []Plan `json:"plans"`
}

// Plan is a plan with the operator's overrides applied.
type Plan struct {
	Service      string   `json:"service"`
	Name         string   `json:"name"`
	ID           string   `json:"id"`
	AllUpdatable bool     `json:"all_updatable"`
	Updatable    []string `json:"updatable"`
	Fixed        []string `json:"fixed"`
	AlwaysSend   []string `json:"always_send"`
	// Candidates are keys that only the update schema names, which are often actions.
	Candidates []string `json:"always_send_candidates"`
	// OwnSchemas are the kinds of schema that the operator has replaced.
	OwnSchemas []string `json:"operator_schemas"`
	// Unusable gives the reason, by kind of schema.
	Unusable map[string]string `json:"unusable_schemas"`
}

// SchemaKinds names a plan's schemas.
func SchemaKinds() [3]string { return [...]string{"create", "update", "bind"} }

// NewReport returns a report that has found nothing.
func NewReport() *Report {
	return &Report{Catalogs: []Catalog{}, Warnings: []string{}, Faults: []string{}}
}

// Fetch asks all upstreams of the brokers for their catalogs at once, and adds what they show.
func (r *Report) Fetch(ctx context.Context, brokers []*config.Broker) {
	var all sync.WaitGroup
	results := map[*config.Upstream]*fetched{}
	for _, b := range brokers {
		for _, u := range b.Upstreams {
			result := new(fetched)
			results[u] = result
			all.Go(func() { *result = fetch(ctx, u) })
		}
	}
	all.Wait()

	for _, b := range brokers {
		var seen []*catalog.Catalog
		for _, u := range b.Upstreams {
			source, got := b.Name+"/"+u.Name, results[u]
			switch {
			case got.err != nil && u.Paused:
				r.warn("upstream %s, which is paused, %v", source, got.err)
			case got.err != nil:
				r.Faults = append(r.Faults, fmt.Sprintf("upstream %s %v", source, got.err))
			default:
				if got.objection != nil {
					r.warn("%s: a platform may refuse this catalog, since a real client cannot read it: %v", source, got.objection)
				}
				r.add(source, got.catalog, b)
				seen = append(seen, got.catalog)
			}
		}
		if len(seen) > 1 {
			if _, err := catalog.Union(seen); err != nil {
				r.Faults = append(r.Faults, fmt.Sprintf("the catalogs of broker %s cannot be merged: %v; serve them as two brokers", b.Name, err))
			}
		}
		if len(seen) == len(b.Upstreams) {
			r.unusedRules(b, seen)
		}
	}
}

// AddSaved adds a catalog that was read from a file. The broker may be nil.
func (r *Report) AddSaved(file string, c *catalog.Catalog, b *config.Broker) {
	if b == nil {
		b = &config.Broker{}
	}
	r.add(file, c, b)
	r.unusedRules(b, []*catalog.Catalog{c})
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func ref(p *catalog.Plan) config.PlanRef {
	return config.PlanRef{ServiceID: p.ServiceID, ServiceName: p.ServiceName, PlanID: p.ID, PlanName: p.Name}
}

func (r *Report) add(source string, c *catalog.Catalog, b *config.Broker) {
	found := Catalog{Source: source, Plans: []Plan{}}
	for _, p := range c.Plans {
		own, published := b.Resolve(ref(p)), p.Schemas()
		create, update, bind := cmp.Or(own.Create, published.Create), cmp.Or(own.Update, published.Update), cmp.Or(own.Bind, published.Bind)
		always := own.Policy.Rules.AlwaysSend
		keys := params.Summarize(create, update, always)
		plan := Plan{
			Service: p.ServiceName, Name: p.Name, ID: p.ID, AllUpdatable: keys.All,
			Updatable: copyOf(keys.Updatable), Fixed: copyOf(keys.Fixed), AlwaysSend: copyOf(always),
			Candidates: slices.DeleteFunc(copyOf(keys.UpdateOnly), func(key string) bool { return slices.Contains(always, key) }),
			OwnSchemas: []string{}, Unusable: map[string]string{},
		}
		for i, kind := range SchemaKinds() {
			if [...]*params.Schema{own.Create, own.Update, own.Bind}[i] != nil {
				plan.OwnSchemas = append(plan.OwnSchemas, kind)
			}
			if why := [...]*params.Schema{create, update, bind}[i].Unusable(); why != "" {
				plan.Unusable[kind] = why
				r.warn("%s: the %s schema of %s/%s is unusable, so it filters and validates nothing; give your own under `schemas`", source, kind, p.ServiceName, p.Name)
			}
		}
		aliases := own.Policy.Aliases
		for _, key := range [...][2]string{{aliases.NameKey, "name_key"}, {aliases.IDKey, "id_key"}} {
			if aliases.Enabled && bind.Declares(key[0]) {
				r.warn("%s: the bind schema of %s/%s declares %q, so that key goes to the broker; set `aliases.%s` to another word", source, p.ServiceName, p.Name, key[0], key[1])
			}
		}
		found.Plans = append(found.Plans, plan)
	}
	r.Catalogs = append(r.Catalogs, found)
}

// copyOf is never nil, so that JSON has [] and not null.
func copyOf(keys []string) []string { return append([]string{}, keys...) }

func (r *Report) unusedRules(b *config.Broker, seen []*catalog.Catalog) {
	for _, rule := range b.Plans {
		if !slices.ContainsFunc(seen, func(c *catalog.Catalog) bool {
			return slices.ContainsFunc(c.Plans, func(p *catalog.Plan) bool { return rule.Matches(ref(p)) })
		}) {
			r.warn("broker %s has settings for %q, which is in no catalog; check its spelling", b.Name, strings.TrimSuffix(rule.Service+"/"+rule.Plan, "/"))
		}
	}
}
