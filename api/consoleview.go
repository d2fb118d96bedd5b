package api

import (
	"encoding/json"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/params"
)

func consoleFuncs() template.FuncMap {
	return template.FuncMap{
		"text":  visible,
		"json":  func(value json.RawMessage) string { return visible(string(value)) },
		"join":  strings.Join,
		"when":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"link":  link,
		"minus": func(a, b int) int { return a - b },
	}
}

// visible writes as escapes the characters that a page would hide, or that
// would reorder the text around them.
func visible(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// link is the page of a broker, of its instance, or of that one's credential.
func link(ids ...string) string {
	var address strings.Builder
	for i, id := range ids {
		address.WriteString([...]string{consoleHome + "brokers/", "/instances/", "/credentials/"}[i] + url.PathEscape(id))
	}
	return address.String()
}

// entry is an operation on the timeline.
type entry struct {
	adminapi.Operation
	Keys []keyRow
}

// keyRow is what became of one key of an update. The values are there only on reveal.
type keyRow struct {
	Key                  string
	Decision             params.Decision
	Sent                 bool
	Requested, Forwarded json.RawMessage
}

func entryOf(op adminapi.Operation) entry {
	e := entry{Operation: op}
	// Either is absent without reveal, and then leaves its map empty.
	var requested, forwarded map[string]json.RawMessage
	_, _ = json.Unmarshal(op.Requested, &requested), json.Unmarshal(op.Forwarded, &forwarded)
	// A failure without a status is a call that never left.
	left := op.State != "refused" && op.State != "skipped" && (op.State != "failed" || op.UpstreamStatus != 0)
	if !left || len(forwarded) == 0 {
		e.Forwarded, forwarded = nil, nil
	}
	for _, key := range slices.Sorted(maps.Keys(op.Decisions)) {
		decision := op.Decisions[key]
		e.Keys = append(e.Keys, keyRow{key, decision, left && (op.Observed || decision.Forwarded()), requested[key], forwarded[key]})
	}
	return e
}
