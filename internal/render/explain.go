package render

import (
	"cmp"
	"fmt"
	"slices"

	"osbproxy/internal/adminapi"
)

// Explain shows what is held of an instance, then its history. That comes
// newest first and is shown newest last, next to the prompt.
func (p *Page) Explain(in adminapi.Instance, history []adminapi.Operation, credentials []adminapi.Credential) {
	facts := [][]string{{"Instance:", in.ID}}
	if in.Name != "" {
		facts = append(facts, []string{"Name:", in.Name})
	}
	p.Table("", append(facts,
		[]string{"Broker:", in.Broker + ", upstream " + in.Upstream},
		[]string{"Plan:", dash(cmp.Or(in.PlanName, in.PlanID))},
		[]string{"State:", in.State},
	))

	var held, drift, shared [][]string
	for _, key := range sortedKeys(in.Parameters) {
		k := in.Parameters[key]
		value := string(k.Value)
		if k.Pending != nil {
			value = dash(value) + " -> " + string(k.Pending)
		}
		held = append(held, []string{key, k.Status, value})
	}
	for _, key := range sortedKeys(in.Withheld) {
		drift = append(drift, []string{key, "withheld", string(in.Withheld[key].Value)})
	}
	for _, c := range credentials {
		shared = append(shared, []string{dash(c.Name), credentialState(c), Count(c.Bindings, "binding"), c.ID})
	}
	p.section("Parameters at the broker:", held)
	p.section("Drift (asked for, and never sent):", drift)
	p.section("Shared credentials:", shared)

	p.Line("")
	if len(history) == 0 {
		p.Line("No history.")
		return
	}
	p.Line("History, newest last:")
	for _, op := range slices.Backward(history) {
		p.operation(op)
	}
}

func (p *Page) section(title string, rows [][]string) {
	if len(rows) > 0 {
		p.Line("")
		p.Line("%s", title)
		p.Table("  ", rows)
	}
}

func (p *Page) operation(op adminapi.Operation) {
	title := op.Kind
	if op.BindingID != "" {
		title += " " + op.BindingID
	}
	title += ": " + op.State
	if op.UpstreamStatus != 0 {
		title += fmt.Sprintf(", the broker answered %d", op.UpstreamStatus)
	}
	asked := "request " + op.RequestIdentity
	if op.Caller != "" {
		asked = "by " + op.Caller + ", " + asked
	}
	p.Line("")
	p.Line("  %s  %s  (%s)", stamp(op.StartedAt), title, asked)

	sent, left := "sent", "not sent"
	switch {
	case op.Observed:
		sent, left = "enforce would send", "enforce would not send"
		if len(op.Errors) > 0 {
			sent = left
		}
	case op.UpstreamStatus == 0 && (op.State == "refused" || op.State == "skipped"):
		sent = left
	}
	p.decisions("    ", op.Verdict, sent, left)

	var notes [][]string
	if op.Observed {
		notes = append(notes, []string{"observed:", "The request went as it was. Decisions and refusals are those that enforce would have made."})
	}
	for _, note := range [][]string{
		{"identity:", op.OriginatingIdentity}, {"credential:", op.CredentialID}, {"reason:", op.Reason}, {"requested:", string(op.Requested)},
	} {
		if note[1] != "" {
			notes = append(notes, note)
		}
	}
	p.Table("    ", append(notes, verdictNotes(op.Verdict)...))
}

// Preview shows what would become of an update.
func (p *Page) Preview(v adminapi.Verdict) {
	sent, left := "would be sent", "would not be sent"
	if len(v.Errors) > 0 {
		sent = left
	}
	p.decisions("", v, sent, left)
	if len(v.Decisions) == 0 {
		p.Line("The update has no keys to decide.")
	}
	p.Table("", verdictNotes(v))
}

func (p *Page) decisions(indent string, v adminapi.Verdict, sent, left string) {
	var rows [][]string
	for _, key := range sortedKeys(v.Decisions) {
		d, fate := v.Decisions[key], left
		if d.Forwarded() {
			fate = sent
		}
		rows = append(rows, []string{key, string(d), fate, d.Reason()})
	}
	p.Table(indent, rows)
}

func verdictNotes(v adminapi.Verdict) (notes [][]string) {
	if v.Forwarded != nil {
		notes = append(notes, []string{"forwarded:", string(v.Forwarded)})
	}
	if v.Validation != "" {
		notes = append(notes, []string{"validation:", string(v.Validation)})
	}
	for _, warning := range v.Warnings {
		notes = append(notes, []string{"warning:", warning})
	}
	for _, refusal := range v.Errors {
		notes = append(notes, []string{"refused:", refusal})
	}
	return notes
}
