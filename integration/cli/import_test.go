package cli

import (
	"fmt"
	"strings"
	"testing"

	"osbproxy/integration/harness"
	"osbproxy/internal/adminapi"
)

func row(id, more string) string {
	return fmt.Sprintf(`{"id":%q,"service_id":%q,"plan_id":%q%s}`, id, harness.ServiceID, harness.PlanSmall, more)
}

func TestImportNamesBadRowsAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Broker: b})
	env := adminOf(p)
	rows := file(t, asWindows(strings.Join([]string{
		row("a", `,"parameters":{"region":"Zoë","size":9007199254740993}`),
		"",
		`{"id":"cut","parameters":{"password":"hunter2"`,
		row("typo", `,"params":{}`),
		row("lost", `,"broker":"nope"`),
		row("a", `,"parameters":{"size":1}`),
		row("text", `,"parameters":{"size":"20"}`),
	}, "\n")))
	run(t, env, 1, "import", rows).says("2 new, 0 already known, 4 bad", "line 3: it ends before", `line 4: instance "typo"`, "params",
		`line 5: instance "lost"`, `line 6: instance "a": line 1 has`).hides("hunter2")

	for id, size := range map[string]string{"a": "9007199254740993", "text": "20"} {
		b.Seed(id, harness.PlanSmall, `{}`)
		p.Update(id, `{"size":`+size+`,"backups":true}`).Want(200)
		harness.SameJSON(t, b.Last(harness.Update).Parameters(), `{"backups":true}`)
	}
	p.Update("a", `{"region":"Zoë","size":5}`).Want(200)
	harness.SameJSON(t, run(t, env, 1, "import", rows, "-o", "json").json("known"), `2`)
	harness.SameJSON(t, p.AdminGet(harness.InstancePath("default", "a")+"?reveal=true").JSON("parameters", "size", "value"), `5`)

	run(t, env, 4, "import", rows, "--admin-token", harness.ViewerToken).says("stopped early")
	run(t, env, 1, "import", file(t, "\n")).says("is empty")
}

func TestImportedFleetIsListedAcrossPagesAndBrokers(t *testing.T) {
	t.Parallel()
	u := harness.NewBroker(t, harness.BrokerOptions{}).Upstream("u")
	p := harness.StartProxy(t, harness.ProxyOptions{Config: fmt.Sprintf("brokers: [{name: one, upstreams: [%s]}, {name: two, upstreams: [%[1]s]}]", u)})
	env := adminOf(p)
	var rows []string
	for i := range adminapi.MaxLimit {
		rows = append(rows, row(fmt.Sprint("db-", i), `,"broker":"one"`))
	}
	piped := harness.Command(t, env, "import", "-")
	piped.Stdin = strings.NewReader("[" + strings.Join(rows, ",") + "]")
	if out, err := piped.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	twin := file(t, row("db-7", ""))
	run(t, env, 1, "import", twin).says("several brokers")
	run(t, env, 0, "import", twin, "--broker", "two").says("1 new")

	listed, seen := run(t, env, 0, "instances", "-o", "json").json().([]any), map[string]bool{}
	for _, in := range listed {
		seen[fmt.Sprint(harness.At(in, "broker"), "/", harness.At(in, "id"))] = true
	}
	if len(listed) != len(rows)+1 || len(seen) != len(listed) {
		t.Errorf("listed %d instances, %d of them different; want %d", len(listed), len(seen), len(rows)+1)
	}
	run(t, env, 3, "explain", "db-7").says("ambiguous", "broker one", "broker two")
	run(t, env, 0, "explain", "db-7", "--broker", "two").says("Broker: two")
	run(t, env, 0, "explain", "db-8").says("Broker: one")
}
