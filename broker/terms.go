package broker

import (
	"cmp"
	"context"

	"osbproxy/internal/catalog"
	"osbproxy/internal/config"
	"osbproxy/internal/params"
)

// terms is everything that applies to one plan at one upstream. Its schemas
// are the operator's where there are any, else the catalog's.
type terms struct {
	plan *catalog.Plan
	config.Settings
}

func planRef(p *catalog.Plan) config.PlanRef {
	return config.PlanRef{ServiceID: p.ServiceID, ServiceName: p.ServiceName, PlanID: p.ID, PlanName: p.Name}
}

func (b *Broker) terms(plan *catalog.Plan) terms {
	t := terms{plan, b.cfg.Resolve(planRef(plan))}
	published := plan.Schemas()
	t.Create, t.Update, t.Bind = cmp.Or(t.Create, published.Create), cmp.Or(t.Update, published.Update), cmp.Or(t.Bind, published.Bind)
	return t
}

// knownTerms goes by the catalog that we have, if any.
func (be *backend) knownTerms(serviceID, planID string) terms {
	plan := be.catalog().Plan(serviceID, planID)
	if plan == nil {
		plan = catalog.Unlisted(serviceID, planID)
		if service := be.catalog().Service(serviceID); service != nil {
			plan.ServiceName, plan.InstancesRetrievable = service.ServiceName, service.InstancesRetrievable
		}
	}
	return be.broker.terms(plan)
}

// terms waits for a catalog not yet seen, and looks again for a plan that is not in it.
func (be *backend) terms(ctx context.Context, serviceID, planID string) (terms, error) {
	err := be.needCatalog(ctx)
	if err == nil && planID != "" && be.catalog().Plan(serviceID, planID) == nil {
		be.recheck(ctx)
	}
	t := be.knownTerms(serviceID, planID)
	if t.Policy.Observe {
		// Nothing that is forwarded depends on the catalog.
		err = nil
	}
	return t, err
}

// checked converts and validates the parameters of a provision or bind. It
// refuses nothing on the word of a catalog that may be out of date.
func (be *backend) checked(ctx context.Context, t *terms, check func(terms) params.Checked) params.Checked {
	c := check(*t)
	if c.Refusal != "" && !t.Policy.Observe && be.recheck(ctx) {
		*t = be.knownTerms(t.plan.ServiceID, t.plan.ID)
		c = check(*t)
	}
	return c
}

// planName returns the name of a plan at any upstream, or "".
func (b *Broker) planName(serviceID, planID string) string {
	for _, be := range b.backends {
		if plan := be.catalog().Plan(serviceID, planID); plan != nil {
			return plan.Name
		}
	}
	return ""
}
