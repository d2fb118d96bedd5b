package forwarding_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestBadInputIsRefusedAndNeitherStoredNorForwarded(t *testing.T) {
	t.Parallel()
	b, p := start(t, harness.BrokerOptions{})
	with := func(parameters string) string {
		return `{"service_id":"service-db","plan_id":"plan-free","parameters":` + parameters + "}"
	}
	nested := func(levels int) string {
		return with(`{"a":` + strings.Repeat("[", levels-2) + strings.Repeat("]", levels-2) + "}")
	}
	sized := func(bytes int) string { return with("{}") + strings.Repeat(" ", bytes-len(with("{}"))) }
	long := strings.Repeat("x", 1025)
	writes := [][2]string{{"PUT", instances + "db"}, {"PATCH", instances + "db"}, {"PUT", instances + "db/service_bindings/b"}}

	for _, c := range []struct {
		body   string
		status int
		cause  string
	}{
		{"", 400, "empty"},
		{`{"parameters":{"a":"hush`, 400, "ends too early"},
		{`{"parameters":{"a":hush}}`, 400, "not valid JSON"},
		{with("{}") + "{}", 400, "more follows"},
		{with("{\"a\":\"hush\xff\"}"), 400, "UTF-8"},
		{`["hush"]`, 400, "not a JSON object"},
		{with(`{},"parameters":{}`), 400, `duplicate key "parameters"`},
		{with(`{"o":{"a":"hush","\u0061":2}}`), 400, `duplicate key "a"`},
		{with(`"hush"`), 400, "parameters must be a JSON object"},
		{with(`[]`), 400, "parameters must be a JSON object"},
		{`{"plan_id":7}`, 400, "plan_id must be a string"},
		{`{"plan_id":"` + long + `"}`, 400, "1024 bytes"},
		{nested(65), 400, "64 levels"},
		{with(`{"a":` + strings.Repeat("1", 1001) + "}"), 400, "1000 characters"},
		{with(`{"a":1e401}`), 400, "exponent"},
		{with(`{"a":1E-99999999999999999999}`), 400, "exponent"},
	} {
		for _, route := range writes {
			answer := p.Do(route[0], route[1], c.body).Want(c.status).WantDescription(c.cause)
			harness.Equal(t, "the type", answer.Header.Get("Content-Type"), "application/json")
			harness.Lacks(t, "the refusal", string(answer.Body), "hush")
		}
	}
	p.Do("PUT", instances+"db", sized(1<<20+1)).Want(413).WantDescription("1 MiB")
	chunked := dial(t, p.URL())
	_, err := fmt.Fprintf(chunked, "%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head(), 1<<20+1, sized(1<<20+1))
	harness.Must(t, err)
	harness.Equal(t, "a chunked body past the limit", readStatus(t, chunked), 413)

	eager := dial(t, p.URL())
	_, err = fmt.Fprintf(eager, "%sContent-Length: %d\r\n\r\n%s", head(), 8<<20, sized(8<<20))
	harness.Must(t, err)
	harness.Equal(t, "a large body that is sent whole before the answer is read", readStatus(t, eager), 413)

	p.Provision("db", "", harness.Plan("")).Want(400).WantDescription("plan_id")
	p.Provision("db", "", harness.Plan(""), harness.Field("Plan_ID", `"plan-small"`)).Want(400).WantDescription("plan_id")
	p.Provision("db", "", harness.Plan("no-such-plan")).Want(400).WantDescription("no-such-plan")
	p.Deprovision("db", harness.Plan(long)).Want(400).WantDescription("1024 bytes")
	for id, cause := range map[string]string{long: "1024 bytes", "..": `".."`, "%2e%2E": `".."`, "a%00": "NUL", "%ff": "UTF-8", "/x": "empty"} {
		p.Do("DELETE", instances+id, "").Want(400).WantDescription(cause)
		p.Do("DELETE", instances+"db/service_bindings/"+id, "").Want(400).WantDescription(cause)
	}
	p.Do("GET", "/metrics", "").Want(404).WantDescription("No broker")

	for _, who := range []harness.Option{
		harness.Basic(harness.Username, "hush"), harness.Basic("other", harness.Password), harness.Basic("", ""),
		harness.Bearer(harness.AdminToken), harness.Bearer(""), harness.Header("Authorization", ""),
	} {
		for _, route := range append(writes, [][2]string{
			{"GET", "/v2/catalog"}, {"DELETE", instances + "db"}, {"GET", instances + "db/last_operation"}, {"POST", "/v2/extension"}, {"GET", instances + ".."},
		}...) {
			answer := p.Do(route[0], route[1], "{", who).Want(401).WantDescription("password")
			harness.Holds(t, "the challenge", answer.Header.Get("WWW-Authenticate"), "Basic")
		}
	}

	harness.Equal(t, "calls other than for the catalog", b.Count()-b.Count(harness.Catalog), 0)
	stored := harness.SQL(t, p.Options.DatabaseURL, "SELECT 1 FROM instances UNION ALL SELECT 1 FROM operations UNION ALL SELECT 1 FROM bindings")
	harness.Equal(t, "stored rows", len(stored), 0)
	for i, body := range []string{nested(64), sized(1 << 20), with(`{"a":` + strings.Repeat("1", 1000) + `,"b":1e400,"c":1e-400}`), with("null")} {
		p.Do("PUT", fmt.Sprint(instances, "at-the-limit-", i), body).Want(201)
	}
	p.Stop()
	harness.Lacks(t, "the log", p.Logs(), "hush")
}

func TestUpstreamFaultsBecomeOSBErrorsAndNothingIsRepeated(t *testing.T) {
	t.Parallel()
	b, slow, elsewhere := harness.NewBroker(t, harness.BrokerOptions{}), harness.NewBroker(t, harness.BrokerOptions{}), harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{Config: b.Config("") + "  - {name: slow, upstreams: [" + slow.Upstream("slow", "timeout: 1s") + "]}\n"})
	address := strings.TrimPrefix(b.URL, "http://")
	p.Provision("db", "").Want(201)

	for i, c := range []struct {
		script harness.Script
		status int
		cause  string
	}{
		{harness.ApplyThenDrop(), 502, "cannot be read"},
		{harness.Reply(200, "<html>hush</html>"), 502, "not a JSON object"},
		{harness.Reply(200, "{}"+strings.Repeat(" ", 4<<20-1)), 502, "4 MiB"},
		{harness.Reply(401, `{"description":"hush"}`), 502, "credentials"},
		{harness.Reply(307, "{}").WithHeader("Location", elsewhere.URL+instances+"db"), 307, ""},
		{harness.Reply(200, "{}"+strings.Repeat(" ", 4<<20-2)), 200, ""},
	} {
		// On a connection that has been used, and with this header, net/http would repeat a dropped call.
		p.Catalog().Want(200)
		b.Next(harness.Update, c.script)
		answer := p.Update("db", "", harness.Header("Idempotency-Key", "k")).Want(c.status).WantDescription(c.cause)
		harness.Lacks(t, "the answer", string(answer.Body), address, "hush")
		harness.Equal(t, "updates at the broker", b.Count(harness.Update), i+1)
	}
	harness.Equal(t, "calls that followed the redirect", elsewhere.Count(), 0)

	b.Hook(func(harness.Call) harness.Script { return harness.Reply(401, "{}") })
	harness.Eventually(t, "the condition", func() bool {
		p.GetInstance("db").Want(502)
		return p.AdminGet("/brokers/default").Text("conditions", "0", "reason") == "Unauthorized"
	})

	slow.Hold(harness.Deprovision)
	p.At("/slow").Deprovision("db").Want(504).WantDescription(`"slow"`, "in time")

	b.Down()
	var answer harness.Answer
	// A call that meets a connection as it closes may have arrived, and gets 502.
	harness.Eventually(t, "the 503", func() bool { answer = p.Update("db", "").Want(502, 503); return answer.Status == 503 })
	answer.WantDescription(`"default"`, "unreachable since")
	harness.Equal(t, "Retry-After", answer.Header.Get("Retry-After"), "5")
	harness.Lacks(t, "the answer", string(answer.Body), address)
	p.Stop()
	harness.Lacks(t, "the log", p.Logs(), "hush")
}

func TestRequestsPastMaxInFlightGet503AtThatBrokerOnly(t *testing.T) {
	t.Parallel()
	b := harness.NewBroker(t, harness.BrokerOptions{})
	p := harness.StartProxy(t, harness.ProxyOptions{
		Config: b.Config("") + "  - {name: other, upstreams: [" + b.Upstream("only") + "]}\n", Args: []string{"--max-in-flight", "1"},
	})
	hold := b.Hold(harness.Provision)
	held := inBackground(func() (harness.Answer, error) { return p.Try.Provision("held", "") })
	hold.Arrived()
	harness.Equal(t, "Retry-After", p.Provision("db", "").Want(503).WantDescription("limit of 1").Header.Get("Retry-After"), "5")
	p.At("/other").Provision("other", "").Want(201)
	hold.Release()
	answer, err := held()
	harness.Must(t, err)
	answer.Want(201)
	p.Provision("db", "").Want(201)
}

func TestStalledClientIsCutOffWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	b, p := start(t, harness.BrokerOptions{})
	stalled := dial(t, p.URL())
	_, err := io.WriteString(stalled, head())
	harness.Must(t, err)

	cut := dial(t, p.URL())
	_, err = io.WriteString(cut, head()+"Content-Length: 100\r\n\r\n{}")
	harness.Must(t, err)
	harness.Must(t, cut.CloseWrite())
	harness.Equal(t, "half a body", readStatus(t, cut), 408)
	p.Provision("other", "").Want(201)

	_, err = io.ReadAll(stalled)
	harness.Must(t, err)
	harness.Equal(t, "provisions at the broker", b.Count(harness.Provision), 1)
}

// head is a provision's request line and headers, without the blank line that ends them.
func head() string {
	r := http.Request{Header: http.Header{}}
	r.SetBasicAuth(harness.Username, harness.Password)
	return "PUT " + instances + "db HTTP/1.1\r\nHost: proxy\r\nAuthorization: " + r.Header.Get("Authorization") + "\r\n"
}

func dial(t *testing.T, url string) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn.(*net.TCPConn)
}

func readStatus(t *testing.T, conn net.Conn) int {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Must(t, err)
	harness.Must(t, resp.Body.Close())
	return resp.StatusCode
}
