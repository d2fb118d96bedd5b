package broker

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"osbproxy/internal/osb"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
	"osbproxy/store"
)

// readBacksWanted is how many updates of a plan must leave omitted keys alone before we stop checking.
const readBacksWanted = 3

// planAt is a plan at one upstream.
type planAt struct {
	upstream int32
	plan     string
}

func (s *Service) loadReadBacks(ctx context.Context) error {
	list, err := s.store.LoadReadBacks(ctx)
	if err != nil {
		return err
	}
	all := make(map[planAt]store.ReadBacks, len(list))
	for _, r := range list {
		all[planAt{r.Upstream, r.PlanID}] = r
	}
	s.readBacks.Store(&all)
	return nil
}

func (be *backend) readBacks(planID string) store.ReadBacks {
	return (*be.broker.svc.readBacks.Load())[planAt{be.id, planID}]
}

// planReadBack returns the check to make after an update, or nil.
func (be *backend) planReadBack(in *state.Instance, u decision, entry *state.Operation, origin osb.Origin) *state.ReadBack {
	t := u.terms
	if !t.plan.InstancesRetrievable || u.planChanged || len(u.Forward) == 0 || be.readBacks(t.plan.ID).Passed >= readBacksWanted {
		return nil
	}
	check := &state.ReadBack{Operation: entry.ID, Sent: slices.Sorted(maps.Keys(u.Forward)), Origin: origin}
	for key := range in.Applied {
		// No setting would send a fixed key, and an action is not expected to stay.
		if _, sent := u.Forward[key]; !sent && t.Update.Updatable(key) && !slices.Contains(t.Policy.Rules.AlwaysSend, key) {
			check.Omitted = append(check.Omitted, key)
		}
	}
	if len(check.Omitted) == 0 {
		return nil
	}
	return check
}

// readBack fetches an instance to see whether its last update reset the keys that it left out.
func (b *Broker) readBack(ctx context.Context, in *state.Instance) error {
	be, err := b.placement(in)
	if err != nil {
		return err
	}
	check, t := in.ReadBack, be.knownTerms(in.ServiceID, in.PlanID())
	var vanished []string
	if in.Call == nil && be.readBacks(t.plan.ID).Passed < readBacksWanted {
		r := be.ask(ctx, fetchInstance(check.Origin, in.ID, in.ServiceID, t.plan.ID))
		if r.err == nil && r.status == http.StatusOK {
			vanished = vanishedKeys(check, r.answer.Object.Map("parameters"))
			if err := b.recordReadBack(ctx, be, t, len(vanished) == len(check.Omitted)); err != nil {
				return err
			}
		}
	}
	// Some keys gone and others kept may be a broker that hides its secrets,
	// and without a schema we can't tell whether it would take them again.
	if len(vanished) < len(check.Omitted) && !t.Update.Usable() {
		vanished = nil
	}
	life := in.Life
	b.amend(ctx, in.ID, in, func(in *state.Instance) (state.Change, bool) {
		if in.Life != life || !in.Held() {
			return state.Change{}, false
		}
		if in.ReadBack != nil && in.ReadBack.Operation == check.Operation {
			in.ReadBack = nil
		}
		for _, key := range vanished {
			in.Doubt(key)
		}
		return state.Change{Progress: &state.Progress{ID: check.Operation, State: state.Succeeded}}, true
	})
	return nil
}

// vanishedKeys returns nothing where the broker doesn't even show what was just sent.
func vanishedKeys(check *state.ReadBack, held map[string]any) []string {
	shown := func(key string) bool {
		_, ok := held[key]
		return ok
	}
	if !slices.ContainsFunc(check.Sent, shown) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(check.Omitted), shown)
}

func (b *Broker) recordReadBack(ctx context.Context, be *backend, t terms, reset bool) error {
	var under params.Send
	if reset {
		under = t.Policy.Rules.Send
		b.svc.log.Warn("upstream resets the keys that an update leaves out", "broker", b.Name(), "upstream", be.cfg.Name, "plan", t.plan.ID)
	}
	if err := b.svc.store.RecordReadBack(ctx, be.id, t.plan.ID, string(under)); err != nil {
		return err
	}
	return b.svc.loadReadBacks(ctx)
}
