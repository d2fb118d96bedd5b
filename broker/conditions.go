package broker

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/catalog"
	"osbproxy/internal/params"
)

// The types of condition. Ready is always there; each other only while it is true.
const (
	conditionReady        = "Ready"
	conditionStale        = "CatalogStale"
	conditionConflict     = "CatalogConflict"
	conditionPlanNotFound = "PlanNotFound"
	conditionUnusable     = "UnusableSchema"
	conditionAliasKey     = "AliasKeyConflict"
	conditionResets       = "ResetsOmittedKeys"
)

// firstSeen dates the conditions that are worked out rather than observed.
type firstSeen struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (f *firstSeen) date(conditions []adminapi.Condition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := map[string]time.Time{}
	for i := range conditions {
		c := &conditions[i]
		if !c.Since.IsZero() {
			c.Since = c.Since.UTC()
			continue
		}
		if c.Since = f.since[c.Message]; c.Since.IsZero() {
			c.Since = time.Now().UTC()
		}
		next[c.Message] = c.Since
	}
	f.since = next
}

func standing(kind, reason, upstream, format string, args ...any) adminapi.Condition {
	return adminapi.Condition{Type: kind, Status: "True", Reason: reason, Upstream: upstream, Message: fmt.Sprintf(format, args...)}
}

// conditions returns the broker's Ready, then all else that stands.
func (b *Broker) conditions() []adminapi.Condition {
	all := []adminapi.Condition{b.ready()}
	if _, conflict := b.unite(); conflict != nil {
		all = append(all, standing(conditionConflict, "NameHasTwoIDs", "", "The catalogs cannot be merged: %v. The last good union is served.", conflict))
	}
	for _, be := range b.backends {
		if _, since := be.shelf.status(); !since.IsZero() && be.catalog() != nil {
			stale := standing(conditionStale, "FetchFailing", be.cfg.Name, "Upstream %q does not show its catalog. The last good one is served.", be.cfg.Name)
			stale.Since = since
			all = append(all, stale)
		}
		all = append(all, be.planConditions()...)
	}
	for _, rule := range b.cfg.Plans {
		if !slices.ContainsFunc(b.backends, func(be *backend) bool {
			return slices.ContainsFunc(be.plans(), func(p *catalog.Plan) bool { return rule.Matches(planRef(p)) })
		}) {
			name := strings.TrimSuffix(rule.Service+"/"+rule.Plan, "/")
			all = append(all, standing(conditionPlanNotFound, "NotInAnyCatalog", "", "The configuration has settings for %q, which is in no catalog yet. Check its spelling.", name))
		}
	}
	b.firstSeen.date(all)
	return all
}

// ready sums the upstreams up: it is false if any is, and then says why for each.
func (b *Broker) ready() adminapi.Condition {
	sum := adminapi.Condition{Type: conditionReady, Status: "True", Reason: "UpstreamsWork", Message: "Every upstream works."}
	for _, be := range b.backends {
		switch c := be.ready(); {
		case c.Status == "False" && sum.Status == "True":
			sum = c
		case c.Status == "False":
			sum.Message += " " + c.Message
		case sum.Status == "True" && c.Since.After(sum.Since):
			sum.Since = c.Since
		}
	}
	return sum
}

func (be *backend) ready() adminapi.Condition {
	name, last := be.cfg.Name, be.health.last.Load()
	c := adminapi.Condition{Type: conditionReady, Status: "False", Upstream: name, Since: be.since}
	var message string
	switch {
	case be.cfg.Paused:
		c.Reason, message = reasonPaused, "is paused in the configuration"
	case last != nil && last.reason != "":
		c.Reason, message, c.Since = last.reason, last.message, last.since
	case last == nil || be.catalog() == nil:
		c.Reason, message = reasonNoCatalog, "has not shown its catalog to this replica yet"
	default:
		c.Status, c.Reason, message, c.Since = "True", "Works", "works", last.since
	}
	c.Message, c.Since = fmt.Sprintf("Upstream %q %s.", name, message), c.Since.UTC()
	return c
}

func (be *backend) plans() []*catalog.Plan {
	if c := be.catalog(); c != nil {
		return c.Plans
	}
	return nil
}

func (be *backend) planConditions() []adminapi.Condition {
	var found []adminapi.Condition
	name := be.cfg.Name
	for _, plan := range be.plans() {
		if plan.Delisted {
			continue
		}
		t, title := be.broker.terms(plan), plan.ServiceName+"/"+plan.Name
		for i, schema := range [...]*params.Schema{t.Create, t.Update, t.Bind} {
			if why := schema.Unusable(); why != "" {
				found = append(found, standing(conditionUnusable, "CannotCompile", name,
					"The %s schema of plan %q at upstream %q cannot be used, so it filters and validates nothing: %s. Give one of your own under `schemas`.",
					[...]string{"create", "update", "bind"}[i], title, name, why))
			}
		}
		for _, key := range [...][2]string{{t.Policy.Aliases.NameKey, "name_key"}, {t.Policy.Aliases.IDKey, "id_key"}} {
			if t.Policy.Aliases.Enabled && t.Bind.Declares(key[0]) {
				found = append(found, standing(conditionAliasKey, "DeclaredByBroker", name,
					"The bind schema of plan %q at upstream %q declares %q, so that key goes to the broker. Set `aliases.%s` to another word to share credentials.", title, name, key[0], key[1]))
			}
		}
		if r := be.readBacks(plan.ID); r.ResetsUnder != "" && r.ResetsUnder == string(t.Policy.Rules.Send) {
			setting := "`send: all`, or `send: merged` if the platform sends only what users type, as Cloud Foundry does"
			if t.Policy.Rules.Send != params.SendChanged {
				setting = "`send: merged`"
			}
			c := standing(conditionResets, "KeysVanished", name, "Upstream %q resets the keys that an update of plan %q leaves out. Set %s.", name, title, setting)
			c.Since = r.Since
			found = append(found, c)
		}
	}
	return found
}
