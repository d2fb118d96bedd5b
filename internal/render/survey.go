package render

import (
	"strings"

	"osbproxy/internal/survey"
)

// Survey shows what a check found: the plans of each catalog, then the warnings.
func (p *Page) Survey(r *survey.Report) {
	for _, c := range r.Catalogs {
		p.Line("%s: %s", c.Source, Count(len(c.Plans), "plan"))
		for _, plan := range c.Plans {
			p.Line("  %s/%s", plan.Service, plan.Name)
			rows := [][]string{{"updatable:", list(plan.Updatable)}}
			if plan.AllUpdatable {
				rows[0][1] = "every key"
			}
			for _, row := range []struct {
				label string
				keys  []string
			}{{"fixed:", plan.Fixed}, {"always sent:", plan.AlwaysSend}, {"candidates for always_send:", plan.Candidates}, {"operator's schemas:", plan.OwnSchemas}} {
				if len(row.keys) > 0 {
					rows = append(rows, []string{row.label, list(row.keys)})
				}
			}
			for _, kind := range survey.SchemaKinds() {
				if why := plan.Unusable[kind]; why != "" {
					rows = append(rows, []string{"unusable " + kind + " schema:", why})
				}
			}
			p.Table("    ", rows)
		}
		p.Line("")
	}
	for _, warning := range r.Warnings {
		p.Line("warning: %s", warning)
	}
}

func list(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, ", ")
}
