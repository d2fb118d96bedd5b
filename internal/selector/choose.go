package selector

import (
	"fmt"
	"slices"
)

// Offer is what an upstream's last good catalog says of the requested plan.
type Offer int

// An Unseen upstream has never shown its catalog, so it may offer any plan.
const (
	Offered Offer = iota
	NotOffered
	Unseen
)

// Candidate is an upstream as the choice sees it.
type Candidate struct {
	Name   string
	Terms  []Term
	Offers Offer
}

// Choice is the outcome of Choose, by index into its candidates. With no
// Winner, WaitFor or Tied, nothing matched.
type Choice struct {
	// Winner is -1 if there is none.
	Winner int
	// WaitFor is an Unseen candidate that could win or tie, or -1. When it is
	// set there is no Winner and no tie.
	WaitFor int
	// Tied lists the best candidates where there are several.
	Tied []int
	// Reasons says why each candidate won or lost, with no value of the request.
	Reasons []string
}

// Choose picks the candidate with the most terms among those that offer the
// plan and whose terms all hold.
func Choose(candidates []Candidate, request map[string]any) Choice {
	choice := Choice{Winner: -1, WaitFor: -1, Reasons: make([]string, len(candidates))}
	var matching []int
	for i, c := range candidates {
		if c.Offers == NotOffered {
			choice.Reasons[i] = "it does not offer the plan"
		} else if failed := slices.IndexFunc(c.Terms, func(t Term) bool { return !t.Holds(request) }); failed >= 0 {
			choice.Reasons[i] = fmt.Sprintf("the term %s does not hold", c.Terms[failed])
		} else {
			matching = append(matching, i)
		}
	}
	if len(matching) == 0 {
		return choice
	}

	terms := func(i int) int { return len(candidates[i].Terms) }
	most := terms(slices.MaxFunc(matching, func(a, b int) int { return terms(a) - terms(b) }))
	best := slices.DeleteFunc(slices.Clone(matching), func(i int) bool { return terms(i) < most })
	leader := best[0]
	if unseen := slices.IndexFunc(best, func(i int) bool { return candidates[i].Offers == Unseen }); unseen >= 0 {
		leader = best[unseen]
		choice.WaitFor = leader
	} else if len(best) > 1 {
		choice.Tied = best
	} else {
		choice.Winner = leader
	}

	for _, i := range matching {
		reason := "it matches with " + count(terms(i))
		switch {
		case terms(i) == most && candidates[i].Offers == Unseen:
			reason += ", but has never shown its catalog"
		case choice.WaitFor >= 0:
			reason += fmt.Sprintf(", but %s matches with %s and has never shown its catalog", candidates[leader].Name, count(most))
		case terms(i) < most:
			reason += fmt.Sprintf(", but %s matches with %s", candidates[leader].Name, count(most))
		case i == choice.Winner:
			reason += " and offers the plan, and no other is as specific"
		default:
			reason += ", and ties with another"
		}
		choice.Reasons[i] = reason
	}
	return choice
}

func count(terms int) string {
	if terms == 1 {
		return "1 term"
	}
	return fmt.Sprintf("%d terms", terms)
}
