package broker

import (
	"cmp"
	"slices"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/params"
)

// Brokers describes a page of the brokers, in the order of the configuration.
func (s *Service) Brokers(q adminapi.Query) (adminapi.List[adminapi.Broker], error) {
	var list adminapi.List[adminapi.Broker]
	brokers := s.current.Load().brokers
	if q.Cursor != "" {
		at := slices.IndexFunc(brokers, func(b *Broker) bool { return b.Name() == q.Cursor })
		if at < 0 {
			return list, badCursor()
		}
		brokers = brokers[at:]
	}
	if limit := cmp.Or(q.Limit, adminapi.DefaultLimit); len(brokers) > limit {
		brokers, list.Next = brokers[:limit], brokers[limit].Name()
	}
	for _, b := range brokers {
		list.Items = append(list.Items, b.Status())
	}
	return list, nil
}

// Status describes the broker as this replica sees it.
func (b *Broker) Status() adminapi.Broker {
	view := adminapi.Broker{Name: b.cfg.Name, Path: b.cfg.Path, Conditions: b.conditions(), Plans: []adminapi.Plan{}}
	view.Ready = view.Conditions[0].Status == "True"
	seen := map[[2]string]int{}
	for _, be := range b.backends {
		ready := be.ready()
		fetchedAt, _ := be.shelf.status()
		own := slices.DeleteFunc(slices.Clone(view.Conditions[1:]), func(c adminapi.Condition) bool { return c.Upstream != be.cfg.Name })
		view.Upstreams = append(view.Upstreams, adminapi.Upstream{
			Name: be.cfg.Name, Ready: ready.Status == "True", Paused: be.cfg.Paused, Adopts: be.cfg.Adopts,
			CatalogFetchedAt: fetchedAt.UTC(), Conditions: append([]adminapi.Condition{ready}, own...),
		})

		for _, plan := range be.plans() {
			id := [2]string{plan.ServiceID, plan.ID}
			if at, ok := seen[id]; ok {
				p := &view.Plans[at]
				p.Upstreams, p.Delisted = append(p.Upstreams, be.cfg.Name), p.Delisted && plan.Delisted
				continue
			}
			seen[id] = len(view.Plans)
			t := b.terms(plan)
			keys := params.Summarize(t.Create, t.Update, t.Policy.Rules.AlwaysSend)
			view.Plans = append(view.Plans, adminapi.Plan{
				ID: plan.ID, Name: plan.Name, ServiceID: plan.ServiceID, ServiceName: plan.ServiceName,
				Upstreams: []string{be.cfg.Name}, Delisted: plan.Delisted, Policy: t.Policy.View(),
				AllUpdatable: keys.All, Updatable: orEmpty(keys.Updatable), Fixed: orEmpty(keys.Fixed),
			})
		}
	}
	return view
}

// orEmpty keeps a list from becoming null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
