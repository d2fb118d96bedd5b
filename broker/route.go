package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
	"osbproxy/internal/selector"
)

// Route says where a provision would go, and why. It changes nothing.
func (b *Broker) Route(ctx context.Context, req *osb.Request) (adminapi.Route, error) {
	if err := needPlan(req); err != nil {
		return adminapi.Route{}, err
	}
	be, choice, err := b.choose(ctx, req)
	var route adminapi.Route
	if err != nil {
		route.Error = err.Error()
	} else {
		route.Upstream = be.cfg.Name
	}
	for i, candidate := range b.backends {
		route.Candidates = append(route.Candidates, adminapi.Candidate{Upstream: candidate.cfg.Name, Selected: candidate == be, Reason: choice.Reasons[i]})
	}
	return route, nil
}

func needPlan(req *osb.Request) error {
	for _, name := range [...]string{"service_id", "plan_id"} {
		if req.Object.Text(name) == "" {
			return osb.BadRequest("The request has no %s. Give one from the catalog.", name)
		}
	}
	return nil
}

// choose selects the upstream of a new instance. Health is no input: if the
// winner is down, it is the call to it that fails.
func (b *Broker) choose(ctx context.Context, req *osb.Request) (*backend, selector.Choice, error) {
	rechecked := false
	for {
		choice := b.selection(req)
		switch {
		case choice.Winner >= 0:
			return b.backends[choice.Winner], choice, nil
		case choice.WaitFor >= 0:
			if err := b.backends[choice.WaitFor].needCatalog(ctx); err != nil {
				return nil, choice, err
			}
		case !rechecked:
			rechecked = true
			each(b.backends, func(be *backend) bool { return be.recheck(ctx) })
		default:
			return nil, choice, b.noWinner(req, choice)
		}
	}
}

func (b *Broker) selection(req *osb.Request) selector.Choice {
	serviceID, planID := req.Object.Text("service_id"), req.Object.Text("plan_id")
	request := req.Object.Values()
	// The names are ours to give, whatever the request says.
	delete(request, "service_name")
	delete(request, "plan_name")
	candidates := make([]selector.Candidate, len(b.backends))
	for i, be := range b.backends {
		candidates[i] = selector.Candidate{Name: be.cfg.Name, Terms: be.cfg.Match, Offers: selector.NotOffered}
		c := be.catalog()
		if c == nil {
			candidates[i].Offers = selector.Unseen
		} else if plan := c.Plan(serviceID, planID); plan != nil && !plan.Delisted {
			candidates[i].Offers = selector.Offered
			if request["plan_name"] == nil {
				request["service_name"], request["plan_name"] = plan.ServiceName, plan.Name
			}
		}
	}
	if request["plan_name"] == nil {
		// Only a catalog that we have yet to see can name the plan, so a term on its names may hold.
		for i := range candidates {
			candidates[i].Terms = slices.DeleteFunc(slices.Clone(candidates[i].Terms), selector.Term.ReadsNames)
		}
	}
	return selector.Choose(candidates, request)
}

func (b *Broker) noWinner(req *osb.Request, choice selector.Choice) error {
	var listed []string
	if len(choice.Tied) > 0 {
		for _, i := range choice.Tied {
			listed = append(listed, fmt.Sprintf("%q", b.backends[i].cfg.Name))
		}
		return osb.BadRequest("Upstreams %s match this request equally well. The proxy's operator must give one of them a further match term.", strings.Join(listed, " and "))
	}
	for i, be := range b.backends {
		listed = append(listed, fmt.Sprintf("%q: %s", be.cfg.Name, choice.Reasons[i]))
	}
	return osb.BadRequest("No upstream takes this request for plan %.100q. Candidates: %s.", req.Object.Text("plan_id"), strings.Join(listed, "; "))
}
