package main

import (
	"strings"
	"testing"
)

func TestBoundDatabaseIsTheOnlyPostgresOrTheMarkedOne(t *testing.T) {
	const (
		one   = `{"name":"one","credentials":{"uri":"postgres://u:hush@one/db"}}`
		two   = `{"name":"two","credentials":{"url":"postgresql://u:hush@two/db"}}`
		cache = `{"name":"cache","tags":null,"credentials":{"uri":"redis://cache","port":6379}}`
	)
	for _, c := range []struct{ name, services, url, refusal string }{
		{"outside Cloud Foundry", "", "", ""},
		{"nothing bound", "{}", "", ""},
		{"no Postgres", `{"redis":[` + cache + `,{"credentials":null}]}`, "", ""},
		{"one among others", `{"redis":[` + cache + `],"pg":[` + one + `]}`, "postgres://u:hush@one/db", ""},
		{"under url", `{"user-provided":[` + two + `]}`, "postgresql://u:hush@two/db", ""},
		{"named", `{"pg":[` + one + `,` + strings.Replace(two, `"two"`, `"osbproxy-db"`, 1) + `]}`, "postgresql://u:hush@two/db", ""},
		{"tagged", `{"pg":[` + one + `,{"tags":["osbproxy-db"],` + two[1:] + `]}`, "postgresql://u:hush@two/db", ""},
		{"several", `{"pg":[` + one + `,` + two + `]}`, "", "name or tag"},
		{"marked, without a URL", `{"pg":[` + one + `,{"name":"osbproxy-db","credentials":{"password":"hush"}}]}`, "", "--database-url"},
		{"cut off", `{"pg":[` + one, "", "cannot be read"},
	} {
		url, err := boundDatabase(c.services)
		if url != c.url || (err != nil) != (c.refusal != "") {
			t.Errorf("%s: got %q, %v", c.name, url, err)
		}
		if err != nil && (!strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s: the refusal is %q", c.name, err)
		}
	}
}
