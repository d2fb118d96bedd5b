//go:build extra

package console

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

const (
	orders      = "7d1c3f52-9a41-4c0e-8b57-2f6e0a9d4b13"
	ordersPage  = "/console/brokers/sql/instances/" + orders
	hostile     = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'/\n\x1b[31m\u202e"
	hostileText = `<img src=x onerror=alert(1)><script>alert(2)</script>"'/\n\x1b[31m\u202e`
	alias       = `<script>alert(3)</script>"'`
)

func quote(s string) string {
	text, _ := json.Marshal(s) // a string always encodes
	return string(text)
}

// stage starts a proxy whose history has something of every kind to show.
func stage(t *testing.T) (p *harness.Proxy, secret string) {
	t.Helper()
	b, down := harness.NewBroker(t, harness.BrokerOptions{}), harness.NewBroker(t, harness.BrokerOptions{})
	down.Down()
	p = harness.StartProxy(t, harness.ProxyOptions{Config: fmt.Sprintf(`brokers:
  - {name: sql, path: /, upstreams: [%s], plans: [{service: db, plan: huge, policy: {send: all}}]}
  - {name: cache, upstreams: [%s, %s]}
`, b.Upstream("eu"), down.Upstream("main"), b.Upstream("standby", "paused: true"))})

	p.Provision(hostile, `{`+quote(hostile)+`:`+quote(hostile)+`,"size":1}`).Want(201)
	p.Update(hostile, `{`+quote(hostile)+`:"other","size":2,"`+strings.Repeat("long", 60)+`":1}`).Want(200)
	p.Bind(hostile, hostile, `{"alias":`+quote(alias)+`}`).Want(201)
	p.Provision("plain", `{"size":1}`, harness.Plan(harness.PlanLarge)).Want(201)
	p.Provision(orders, `{"region":"eu-west-1","size":10,"backups":true}`, harness.Field("context", `{"instance_name":"orders-db"}`)).Want(201)
	secret = p.Bind(orders, "app-web", `{"alias":"reports"}`).Want(201).Secret()
	p.Bind(orders, "app-worker", `{"alias":"reports"}`).Want(201)
	p.Update(orders, `{"region":"us-east-1","size":10}`).Want(400)
	b.Next(harness.Update, harness.Reply(500, `{}`))
	p.Update(orders, `{"backups":false}`).Want(500)
	p.Update(orders, `{"region":"us-east-1","size":20,"backups":true}`).Want(200)
	p.Update(orders, `{"size":30,"backups":true}`).Want(200)
	p.At("/cache").Catalog().Want(503)
	return p, secret
}

func TestAnOperatorFindsWhyByKeyboardAlone(t *testing.T) {
	t.Parallel()
	p, secret := stage(t)
	b := newBrowser(t, p.AdminURL())

	b.open("/")
	b.signIn("mistyped")
	b.want("[role=alert]", "neither")
	b.signIn(harness.AdminToken)
	b.want("main", "sql", "PlanNotFound", "cache", "not ready", "Unreachable", "paused")
	if cookies := eval[string](b, "document.cookie"); cookies != "" {
		t.Errorf("a script can read %q", cookies)
	}
	b.press(`h2 a[href$="/sql"]`)
	b.want("#plans", "db / small", "backups data size", "region", "every key")

	b.press(`nav a[href$="/instances"]`)
	b.wantOnly("tbody th a", "orders-db plain "+hostileText)
	b.tabTo("#drift")
	b.keys(" ")
	b.press(".filters button")
	b.wantOnly("tbody th a", "orders-db "+hostileText)
	b.tabTo("#q")
	b.keys("ORDERS")
	b.press("#q")
	b.wantOnly("tbody th a", "orders-db")

	b.press("tbody th a")
	b.want("#keys", "size applied", "region withheld")
	b.want("#credentials", "reports live", "app-worker app-web")
	b.want("#timeline", "region withheld no It differs", "size changed yes", "backups uncertain yes", "backups unchanged no", "Refused region cannot be changed")
	signs := eval[int](b, `new Set([...document.querySelectorAll('.decisions .badge')].map(e => getComputedStyle(e, '::before').content)).size`)
	if signs != 4 {
		t.Errorf("four decisions have %d signs", signs)
	}
	shows := func(text string) bool {
		return strings.Contains(eval[string](b, "document.documentElement.outerHTML"), text)
	}
	if shows("us-east-1") {
		t.Error("a value is there without reveal")
	}
	b.press("#reveal")
	b.want("#timeline", `asked "us-east-1"`, "asked 20 sent 20")
	p.WaitLog(`"msg":"audit"`, `"reveal":true`, ordersPage)
	if shows(secret) {
		t.Error("a secret is there on reveal")
	}
	b.press("#hide")
	if shows("us-east-1") {
		t.Error("a value is there after hiding")
	}
	b.press("#credentials a")
	b.wantOnly("tbody th", "app-worker app-web")

	b.open("/console/instances?limit=2")
	b.press("[rel=next]")
	b.wantOnly("tbody th a", hostileText)
	b.press("tbody th a")
	b.press("#reveal")
	b.wantOnly("h1", hostileText)
	b.want("#keys", hostileText)
	b.want("#credentials", alias, hostileText)
	if n := eval[int](b, "document.querySelectorAll('script, main img').length"); n != 0 {
		t.Errorf("a name became %d elements", n)
	}

	b.press("#sign-out")
	b.open(ordersPage + "?limit=1&kind=update")
	b.signIn(harness.ViewerToken)
	b.wantOnly("h1, #reveal", "orders-db")
	b.wantOnly("#timeline tbody th", "backups size")
	b.press("[rel=next]")
	b.wantOnly("#timeline tbody th", "backups region size")
}

// layoutFaults lists text that sticks out of the screen or has less contrast
// than WCAG's 4.5, fields without a label, and a page of the wrong brightness.
const layoutFaults = `(() => {
	const luminance = color => color.match(/[\d.]+/g).slice(0, 3).map(c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0);
	const background = e => { const c = getComputedStyle(e).backgroundColor; return c === 'rgba(0, 0, 0, 0)' ? background(e.parentElement) : c; };
	const faults = [], root = document.documentElement;
	if (root.scrollWidth > root.clientWidth) faults.push('the page scrolls sideways');
	if ((luminance(background(document.body)) < 0.5) !== matchMedia('(prefers-color-scheme: dark)').matches) faults.push('the colour scheme is ignored');
	for (const e of document.querySelectorAll('body *')) {
		if (e.matches('input:not([type=hidden]), select') && !e.labels.length) faults.push('no label: ' + e.name);
		if (![...e.childNodes].some(n => n.nodeType === Node.TEXT_NODE && n.data.trim())) continue;
		const [low, high] = [luminance(getComputedStyle(e).color), luminance(background(e))].sort((a, b) => a - b);
		if ((high + 0.05) / (low + 0.05) < 4.5) faults.push('low contrast: ' + e.textContent);
	}
	return faults;
})()`

func TestEveryPageIsReadableLightDarkAndNarrow(t *testing.T) {
	t.Parallel()
	p, _ := stage(t)
	b := newBrowser(t, p.AdminURL())
	inspect := func(name string) {
		for _, look := range []struct {
			scheme string
			width  int64
		}{{"dark", 1280}, {"light", 320}, {"dark", 880}, {"light", 1280}} {
			b.emulate(look.scheme, look.width)
			name := fmt.Sprintf("%s-%s-%d", name, look.scheme, look.width)
			if faults := eval[[]string](b, layoutFaults); len(faults) > 0 {
				t.Errorf("%s: %q", name, faults)
			}
			b.photograph(name)
		}
	}
	b.open("/console/")
	inspect("sign-in")
	b.signIn(harness.AdminToken)
	hostilePage := "/console" + harness.InstancePath("sql", hostile)
	credential := p.AdminGet("/credentials?q=script").Text("items", "0", "id")
	for name, path := range map[string]string{
		"brokers": "/console/", "broker": "/console/brokers/sql", "instances": "/console/instances?limit=3&broker=sql", "credentials": "/console/credentials",
		"instance": ordersPage, "hostile": hostilePage, "credential": hostilePage + "/credentials/" + url.PathEscape(credential), "error": "/console/instances?state=odd",
	} {
		b.open(path)
		inspect(name)
		if b.text("#reveal") != "" {
			b.press("#reveal")
			inspect(name + "-revealed")
		}
	}
}
