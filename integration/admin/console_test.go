package admin

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"osbproxy/integration/harness"
)

// post sends a form, as a browser on the console's own page would.
func post(t *testing.T, p *harness.Proxy, path, form string, opts ...harness.Option) harness.Answer {
	t.Helper()
	browser := harness.NewPlatform(t, p.AdminURL(), harness.Header("Authorization", ""),
		harness.Header("Content-Type", "application/x-www-form-urlencoded"), harness.Header("Origin", p.AdminURL()))
	return browser.Do(http.MethodPost, path, form, opts...)
}

func cookieOf(t *testing.T, a harness.Answer) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(a.Header.Get("Set-Cookie"))
	if err != nil {
		t.Fatalf("%s sets no cookie: %v", a, err)
	}
	return cookie
}

// signIn gives the option that sends the session.
func signIn(t *testing.T, p *harness.Proxy, token string) harness.Option {
	t.Helper()
	cookie := cookieOf(t, post(t, p, "/console/sign-in", "token="+url.QueryEscape(token)).Want(303))
	return harness.Header("Cookie", cookie.Name+"="+cookie.Value)
}

func wantLocation(t *testing.T, a harness.Answer, want string) {
	t.Helper()
	if got := a.Want(303).Header.Get("Location"); got != want {
		t.Errorf("redirected to %q, want %q", got, want)
	}
}

func TestTheConsoleAdmitsOnlyThoseWithAToken(t *testing.T) {
	t.Parallel()
	_, p := start(t)
	p.Provision("db", `{"region":"VALUE"}`).Want(201)
	page, form := "/console"+instance("db"), "token="+harness.AdminToken
	admin, viewer := signIn(t, p, harness.AdminToken), signIn(t, p, " "+harness.ViewerToken+"\r\n")

	t.Run("a stranger is sent to sign in, and then back", func(t *testing.T) {
		wantLocation(t, p.Probe("/"), "/console/")
		wantLocation(t, p.Probe("/console"), "/console/")
		for _, path := range []string{"/console/", "/console/brokers/default", "/console/instances?drift=true", "/console/credentials", page, page + "/credentials/c"} {
			wantLocation(t, p.Probe(path), "/console/sign-in?next="+url.QueryEscape(path))
			wantLocation(t, post(t, p, "/console/sign-in", form+"&next="+url.QueryEscape(path)), path)
		}
		post(t, p, page, "").Want(303)
		p.Probe(page, harness.Header("Cookie", "osbproxy_session="+harness.AdminToken)).Want(303)
	})
	t.Run("signing in leads nowhere but the console", func(t *testing.T) {
		for _, next := range []string{"https://example.com/console/", "//example.com", "/console/../metrics", "/console/\r\nX: y", ""} {
			wantLocation(t, post(t, p, "/console/sign-in", form+"&next="+url.QueryEscape(next)), "/console/")
		}
	})
	t.Run("a wrong token, or one in the address, is refused", func(t *testing.T) {
		for _, a := range []harness.Answer{post(t, p, "/console/sign-in", "token=mistyped"), post(t, p, "/console/sign-in?"+form, "")} {
			harness.Lacks(t, "the refusal", string(a.Want(401).Body)+a.Header.Get("Set-Cookie"), "mistyped", harness.AdminToken, "osbproxy_session")
		}
		p.WaitLog(`"msg":"audit"`, `"path":"/console/sign-in"`, `"status":401`)
	})
	t.Run("the cookie is not the token, and is kept from scripts and other sites", func(t *testing.T) {
		c := cookieOf(t, post(t, p, "/console/sign-in", form))
		if !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Path != "/console/" || c.MaxAge != 8*3600 || c.Secure || strings.Contains(c.Value, harness.AdminToken) {
			t.Errorf("the cookie is %s", c)
		}
		if c := cookieOf(t, post(t, p, "/console/sign-in", form, harness.Header("X-Forwarded-Proto", "https"))); !c.Secure {
			t.Errorf("behind TLS the cookie is %s", c)
		}
		p.Probe("/api/v1/brokers", admin).Want(401)
		p.Probe("/api/v1/brokers", harness.Bearer(c.Value)).Want(401)
		if c := cookieOf(t, post(t, p, "/console/sign-out", "", admin).Want(303)); c.MaxAge >= 0 || c.Value != "" {
			t.Errorf("signing out leaves %s", c)
		}
	})
	t.Run("a form from another site is refused", func(t *testing.T) {
		for _, path := range []string{"/console/sign-in", "/console/sign-out", page} {
			for _, from := range []harness.Option{harness.Header("Origin", "https://example.com"), harness.Header("Sec-Fetch-Site", "same-site")} {
				a := post(t, p, path, form, admin, from).Want(403)
				harness.Lacks(t, path, string(a.Body)+a.Header.Get("Set-Cookie"), "VALUE", "osbproxy_session")
			}
		}
	})
	t.Run("only the admin reveals, and that is logged", func(t *testing.T) {
		harness.Lacks(t, "a viewer's page", string(p.Probe(page, viewer).Want(200).Body), "VALUE", `id="reveal"`)
		harness.Lacks(t, "a viewer's reveal", string(post(t, p, page, "", viewer).Want(403).Body), "VALUE")
		p.WaitLog(`"msg":"audit"`, `"role":"viewer"`, page, `"reveal":true`, `"status":403`)
		a := post(t, p, page, "", admin).Want(200)
		harness.Holds(t, "the reveal", string(a.Body)+a.Header.Get("Cache-Control"), "VALUE", "no-store")
		harness.Holds(t, "the policy", a.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		p.WaitLog(`"msg":"audit"`, `"role":"admin"`, page, `"reveal":true`, `"status":200`)
	})
	t.Run("a bad address gets a page that says what is wrong", func(t *testing.T) {
		harness.Holds(t, "the page", string(p.Probe("/console/instances?state=odd", viewer).Want(400).Body), "<html", "state must be")
		for _, path := range []string{"/console/nothing", "/console/brokers/nope", "/console" + instance("nope"), page + "/credentials/nope"} {
			harness.Holds(t, path, string(p.Probe(path, viewer).Want(404).Body), "<html", "Not Found")
		}
	})
	t.Run("any replica knows a session, until its token is replaced", func(*testing.T) {
		p.Options.Env = []string{"OSBPROXY_VIEWER_TOKEN=another-viewer-token-0123456789abcdef"}
		replica := p.Replica()
		replica.Probe(page, admin).Want(200)
		replica.Probe(page, viewer).Want(303)
	})
}

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	_, p := start(t)
	quoted, _ := json.Marshal(hostile)
	name := string(quoted)
	const alias = `<script>alert(2)</script>"'`
	quotedAlias, _ := json.Marshal(alias)
	p.Provision(hostile, `{`+name+`:`+name+`,"size":1}`, harness.Field("context", `{"instance_name":`+name+`}`)).Want(201)
	update := p.Update(hostile, `{`+name+`:"other","size":2}`).Want(200)
	p.Bind(hostile, hostile, `{"alias":`+string(quotedAlias)+`}`).Want(201)
	raw := []string{"\x1b", "#\n"}
	harness.Holds(t, "the warning", update.Header.Get("Warning"), "script")
	harness.Lacks(t, "the warning", update.Header.Get("Warning"), raw...)

	wantList(t, p, "/instances?q="+url.QueryEscape(hostile), "id", hostile)
	wantList(t, p, instance(hostile)+"/bindings", "id", hostile)
	wantList(t, p, instance(hostile)+"/credentials", "name", alias)
	harness.SameJSON(t, p.AdminGet(instance(hostile)+"?reveal=true").JSON("parameters", hostile, "value"), name)

	// Every page that a link leads to must open, and show the names as text.
	session, links := signIn(t, p, harness.AdminToken), regexp.MustCompile(`<a [^>]*href="(/console/[^"#]*)"`)
	pages := map[string]string{"reveal": string(post(t, p, "/console"+instance(hostile), "", session).Want(200).Body)}
	for queue := []string{"/console/"}; len(queue) > 0; queue = queue[1:] {
		if path := queue[0]; pages[path] == "" {
			pages[path] = string(p.Probe(path, session).Want(200).Body)
			for _, link := range links.FindAllStringSubmatch(pages[path], -1) {
				queue = append(queue, html.UnescapeString(link[1]))
			}
		}
	}
	for path, page := range pages {
		harness.Lacks(t, path, page, append(raw, "<script", "\u202e")...)
	}
	for _, path := range []string{"/console/instances", "/console/credentials", "/console" + instance(hostile), "reveal"} {
		harness.Holds(t, path, html.UnescapeString(pages[path]), `<script>alert(1)</script>"'&%2F/?#\n\x1b[31m\u202e`)
	}
	harness.Lacks(t, "a search", string(p.Probe("/console/instances?q="+url.QueryEscape(`"><script>`), session).Want(200).Body), "<script")
	harness.Lacks(t, "a refusal", string(p.Probe("/console/instances?broker="+url.QueryEscape(hostile), session).Want(400).Body), append(raw, "<script")...)

	p.Stop()
	harness.Lacks(t, "the log", p.Logs(), raw...)
}
