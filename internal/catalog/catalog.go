// Package catalog reads what we need from a broker's catalog, and merges the
// catalogs of several brokers. It keeps their text as they wrote it.
package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
	"osbproxy/internal/params"
)

// defaultPolling is how long an operation is followed where the plan doesn't say.
const defaultPolling = 7 * 24 * time.Hour

// Catalog is one upstream's catalog. It never changes; a refresh makes a new one.
type Catalog struct {
	Raw []byte
	// Plans has the listed plans in order, then the delisted ones.
	Plans []*Plan
	byID  map[string][]*Plan
}

// Plan is a plan with the facts of its service. Its JSON form is stored, so
// that a delisted plan keeps its schemas.
type Plan struct {
	ServiceID            string        `json:"service_id"`
	ServiceName          string        `json:"service_name"`
	ID                   string        `json:"id"`
	Name                 string        `json:"name"`
	InstancesRetrievable bool          `json:"instances_retrievable"`
	MaxPolling           time.Duration `json:"max_polling"`
	RawCreate            string        `json:"create"`
	RawUpdate            string        `json:"update"`
	RawBind              string        `json:"bind"`
	Delisted             bool          `json:"-"`

	create, update, bind func() *params.Schema
}

// Schemas are the parameter schemas of a plan; nil stands for none.
type Schemas struct{ Create, Update, Bind *params.Schema }

// Schemas compiles the plan's schemas on first use.
func (p *Plan) Schemas() Schemas {
	if p.create == nil {
		return Schemas{}
	}
	return Schemas{p.create(), p.update(), p.bind()}
}

// Unlisted stands in for a plan that no catalog has shown.
func Unlisted(serviceID, id string) *Plan {
	return &Plan{ServiceID: serviceID, ID: id, MaxPolling: defaultPolling, Delisted: true}
}

// Parse reads a catalog. Plans in earlier that it no longer lists are kept as
// delisted. A field of the wrong type counts as absent, so that one odd plan
// can't take the others down.
func Parse(raw []byte, earlier []*Plan) (*Catalog, error) {
	root, err := osb.ReadObject(raw)
	if err != nil {
		return nil, err
	}
	services, ok := root.Get("services").([]any)
	if !ok {
		return nil, errors.New(`it has no "services" list`)
	}
	c := &Catalog{Raw: raw, byID: map[string][]*Plan{}}
	compiled := compiler{}
	for _, p := range earlier {
		compiled.remember(p)
	}
	for _, item := range services {
		service, _ := item.(map[string]any)
		plans, _ := service["plans"].([]any)
		for _, item := range plans {
			plan, _ := item.(map[string]any)
			c.add(readPlan(service, plan), compiled)
		}
	}
	for _, p := range earlier {
		kept := *p
		kept.Delisted = true
		c.add(&kept, compiled)
	}
	return c, nil
}

func (c *Catalog) add(p *Plan, compiled compiler) {
	if p.ID == "" || slices.ContainsFunc(c.byID[p.ID], func(q *Plan) bool { return q.ServiceID == p.ServiceID }) {
		return
	}
	p.create, p.update, p.bind = compiled.get(p.RawCreate), compiled.get(p.RawUpdate), compiled.get(p.RawBind)
	c.Plans = append(c.Plans, p)
	c.byID[p.ID] = append(c.byID[p.ID], p)
}

// compiler lets plans, and successive catalogs, share schemas of equal text.
type compiler map[string]func() *params.Schema

func (c compiler) get(raw string) func() *params.Schema {
	if c[raw] == nil {
		c[raw] = sync.OnceValue(func() *params.Schema { return params.Compile([]byte(raw)) })
	}
	return c[raw]
}

func (c compiler) remember(p *Plan) {
	if p.create != nil {
		maps.Copy(c, compiler{p.RawCreate: p.create, p.RawUpdate: p.update, p.RawBind: p.bind})
	}
}

func readPlan(service, plan map[string]any) *Plan {
	p := &Plan{
		ServiceID:            osb.Text(service, "id"),
		ServiceName:          osb.Text(service, "name"),
		ID:                   osb.Text(plan, "id"),
		Name:                 osb.Text(plan, "name"),
		InstancesRetrievable: service["instances_retrievable"] == true,
		MaxPolling:           defaultPolling,
		RawCreate:            schemaText(plan, "service_instance", "create"),
		RawUpdate:            schemaText(plan, "service_instance", "update"),
		RawBind:              schemaText(plan, "service_binding", "create"),
	}
	if n, ok := plan["maximum_polling_duration"].(json.Number); ok {
		if seconds, err := n.Float64(); err == nil && seconds > 0 && seconds < 1<<31 {
			p.MaxPolling = time.Duration(seconds * float64(time.Second))
		}
	}
	return p
}

func schemaText(plan map[string]any, resource, action string) string {
	for _, name := range []string{"schemas", resource, action} {
		plan, _ = plan[name].(map[string]any)
	}
	if plan["parameters"] == nil {
		return ""
	}
	return string(jsonval.Encode(plan["parameters"]))
}

// Plan finds a plan, listed or not. The service only tells apart plans that
// share an ID, which the specification forbids and some brokers do.
func (c *Catalog) Plan(serviceID, id string) *Plan {
	if c == nil || len(c.byID[id]) == 0 {
		return nil
	}
	for _, p := range c.byID[id] {
		if p.ServiceID == serviceID {
			return p
		}
	}
	return c.byID[id][0]
}

// Same reports whether raw is the text that c was read from.
func (c *Catalog) Same(raw []byte) bool { return c != nil && bytes.Equal(c.Raw, raw) }

// Service returns any plan of a service, for the service's own facts, or nil.
func (c *Catalog) Service(id string) *Plan {
	if c != nil {
		if at := slices.IndexFunc(c.Plans, func(p *Plan) bool { return p.ServiceID == id }); at >= 0 {
			return c.Plans[at]
		}
	}
	return nil
}
