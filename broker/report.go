package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/params"
	"osbproxy/internal/state"
)

// reportWindow is how many of a broker's newest updates a report reads.
const reportWindow = 100000

// Report counts, per plan and key, the decisions and refusals of the broker's newest updates.
func (b *Broker) Report(ctx context.Context) (adminapi.Report, error) {
	var report adminapi.Report
	plans := map[string]*adminapi.PlanReport{}
	err := b.svc.store.EachUpdate(ctx, b.id, reportWindow, func(id uuid.UUID, planID string, facts *state.Facts) {
		report.Updates++
		report.Since = state.TimeOf(id)
		if plans[planID] == nil {
			plans[planID] = &adminapi.PlanReport{PlanID: planID, PlanName: b.planName("", planID), Keys: map[string]adminapi.KeyReport{}}
		}
		tally(plans[planID], facts)
	})
	report.Plans = []adminapi.PlanReport{}
	for _, id := range slices.SortedFunc(maps.Keys(plans), func(a, b string) int {
		return cmp.Or(cmp.Compare(plans[a].PlanName, plans[b].PlanName), cmp.Compare(a, b))
	}) {
		report.Plans = append(report.Plans, *plans[id])
	}
	return report, err
}

func tally(plan *adminapi.PlanReport, facts *state.Facts) {
	plan.Updates++
	if facts.Observed {
		plan.Observed++
	}
	if facts.Refusal != "" {
		plan.Refusals++
	}
	entry := func(key string) adminapi.KeyReport {
		if _, ok := plan.Keys[key]; !ok {
			plan.Keys[key] = adminapi.KeyReport{Decisions: map[params.Decision]int{}}
		}
		return plan.Keys[key]
	}
	for key, decision := range facts.Decisions {
		entry(key).Decisions[decision]++
	}
	for _, key := range facts.RefusedKeys {
		counts := entry(key)
		counts.Refusals++
		plan.Keys[key] = counts
	}
}
