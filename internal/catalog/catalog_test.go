package catalog

import (
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, services string, earlier ...*Plan) *Catalog {
	t.Helper()
	c, err := Parse([]byte(`{"services":[`+services+`]}`), earlier)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOddEntriesLeaveTheOtherPlansAlone(t *testing.T) {
	c := parse(t, `null, {"id":"a","plans":"none"},
		{"id":"b","plans":[7, {"id":7}, {"id":"p","schemas":[],"maximum_polling_duration":1e99}]},
		{"id":"c","plans":[{"id":"p","maximum_polling_duration":60}]}`)
	if len(c.Plans) != 2 {
		t.Fatalf("got %d plans, want 2", len(c.Plans))
	}
	for service, want := range map[string]time.Duration{"b": defaultPolling, "c": time.Minute} {
		if p := c.Plan(service, "p"); p.ServiceID != service || p.MaxPolling != want {
			t.Errorf("service %s has the plan of %s, polled for %s", service, p.ServiceID, p.MaxPolling)
		}
	}
}

func TestDelistedPlanKeepsItsCompiledSchemaUntilItIsListedAgain(t *testing.T) {
	first := parse(t, `{"id":"s","plans":[{"id":"p","schemas":{"service_instance":{"update":{"parameters":{"required":["a"]}}}}}]}`)
	second := parse(t, "", first.Plans...)
	was, kept := first.Plan("s", "p"), second.Plan("s", "p")
	if was.Delisted || !kept.Delisted || !kept.Schemas().Update.Usable() || kept.Schemas().Update != was.Schemas().Update {
		t.Errorf("%+v became %+v", was, kept)
	}
	if back := parse(t, `{"id":"s","plans":[{"id":"p"}]}`, second.Plans...).Plan("s", "p"); back.Delisted || back.Schemas().Update != nil {
		t.Errorf("listed again, it is %+v", back)
	}
}

func TestUnion(t *testing.T) {
	const first = `{"id":"s", "name":"db","n":1.0,"plans":[{ "id":"p","name":"small" }]}`
	for name, c := range map[string]struct{ second, want, conflict string }{
		"the first describes a shared ID": {`{"id":"s","name":"sql","plans":[{"id":"p","name":"tiny"}]}`, first, ""},
		"services are appended":           {`{"id":"t", "name":"mq"}`, first + `,{"id":"t", "name":"mq"}`, ""},
		"plans gather under a service": {
			`{"id":"s","plans":[{"id":"q", "name":"big"}]}`,
			`{"id":"s","name":"db","n":1.0,"plans":[{ "id":"p","name":"small" },{"id":"q", "name":"big"}]}`, "",
		},
		"a service with two IDs": {`{"id":"t","name":"db"}`, "", `service "db" has two IDs, "s" and "t"`},
		"a plan with two IDs":    {`{"id":"s","name":"db","plans":[{"id":"q","name":"small"}]}`, "", `plan "small" has two IDs, "p" and "q"`},
	} {
		got, err := Union([]*Catalog{parse(t, first), parse(t, c.second)})
		if c.conflict != "" {
			if err == nil || !strings.Contains(err.Error(), c.conflict) {
				t.Errorf("%s: got %v, want %s", name, err, c.conflict)
			}
		} else if want := `{"services":[` + c.want + `]}`; string(got) != want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, want)
		}
	}
}
