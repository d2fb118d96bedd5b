package api

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"osbproxy/internal/adminapi"
	"osbproxy/internal/osb"
)

var (
	//go:embed console/*.html
	consoleTemplates embed.FS
	//go:embed console/style.css
	consoleStyle []byte
	//go:embed console/icon.svg
	consoleIcon []byte
)

const (
	consoleHome   = "/console/"
	consoleSignIn = consoleHome + "sign-in"
	consolePolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxSignInForm = 64 << 10
)

// console serves the read-only pages. They need no script, and its policy allows none.
type console struct {
	*adminAPI
	templates *template.Template
	origins   *http.CrossOriginProtection
}

// page is a console answer: a template with its data, or else a redirect.
type page struct {
	template, redirect string
	// status is 0 for 200.
	status int

	Title, Section string
	// Role is "" for one who has not signed in.
	Role string
	Data any
}

// mountConsole adds the console's routes, and returns the page for an address that is none of them.
func (a *adminAPI) mountConsole(r chi.Router) http.HandlerFunc {
	k := &console{
		adminAPI:  a,
		templates: template.Must(template.New("").Funcs(consoleFuncs()).ParseFS(consoleTemplates, "console/*.html")),
		origins:   http.NewCrossOriginProtection(),
	}
	const (
		one      = consoleHome + "brokers/{broker}"
		instance = one + "/instances/{instance}"
		paging   = "limit cursor "
	)
	r.Get("/console", redirect(consoleHome))
	r.Get(consoleHome+"style.css", plain("text/css; charset=utf-8", consoleStyle))
	r.Get(consoleHome+"icon.svg", plain("image/svg+xml", consoleIcon))
	r.Get(consoleSignIn, k.serve(nobody, "", signInForm))
	r.Post(consoleSignIn, k.serve(nobody, "", k.signIn))
	r.Post(consoleHome+"sign-out", k.serve(nobody, "", signOut))
	r.Get(consoleHome, k.serve(viewer, paging, k.brokersPage))
	r.Get(one, k.serve(viewer, "", brokerPage))
	r.Get(consoleHome+"instances", k.serve(viewer, paging+"q broker upstream plan state drift", k.instancesPage))
	r.Get(consoleHome+"credentials", k.serve(viewer, paging+"q broker upstream plan state drift", k.credentialsPage))
	r.Get(instance, k.serve(viewer, paging+"kind", instancePage))
	r.Post(instance, k.serve(admin, paging+"kind", instancePage))
	r.Get(instance+"/credentials/{credential}", k.serve(viewer, paging, credentialPage))
	return k.serve(nobody, "", func(*adminCall) (page, error) {
		return page{}, osb.Errorf(http.StatusNotFound, "The console has no such page.")
	})
}

func redirect(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, http.StatusSeeOther) }
}

// serve wraps a page that needs a role and takes the named query parameters.
// The pages that need the admin are those that show values. They are asked for
// by POST, so that no link, bookmark or prefetch can reveal anything.
func (k *console) serve(needs role, parameters string, build func(*adminCall) (page, error)) http.HandlerFunc {
	allowed := strings.Fields(parameters)
	return func(w http.ResponseWriter, r *http.Request) {
		id, has := requestID(r), nobody
		if cookie, err := r.Cookie(sessionCookie); err == nil {
			has = k.sessionRole(cookie.Value, time.Now())
		}
		c := &adminCall{w: w, r: r, id: id}
		p, err := func() (page, error) {
			switch {
			case k.origins.Check(r) != nil:
				return page{}, osb.Errorf(http.StatusForbidden, "This form was sent from another site. Use the console's own pages.")
			case needs == nobody:
				return build(c)
			case has == nobody:
				return page{redirect: consoleSignIn + "?next=" + url.QueryEscape(r.URL.RequestURI())}, nil
			}
			err := k.authorize(has, needs)
			if err == nil {
				err = c.readQuery(allowed)
			}
			if err == nil {
				err = c.readPath(k.Service)
			}
			if err != nil {
				return page{}, err
			}
			c.query.Reveal = needs == admin
			return build(c)
		}()
		if err != nil {
			e := refusal(err, k.Log, id)
			p = page{template: "error", status: e.Status, Title: http.StatusText(e.Status), Data: e.Description}
		}
		if p.status == 0 {
			p.status = http.StatusOK
		}
		if has != nobody && needs == admin {
			c.query.Reveal = true
			k.audit(c, has, p.status)
		}
		p.Role = has.String()
		k.write(c, p)
	}
}

func (k *console) write(c *adminCall, p page) {
	h := c.w.Header()
	h.Set("Content-Security-Policy", consolePolicy)
	h.Set("Referrer-Policy", "same-origin")
	c.markPrivate()
	if p.redirect != "" {
		// http.Redirect would clean the path, and an ID in it is opaque.
		h.Set("Location", p.redirect)
		send(c.w, http.StatusSeeOther, nil)
		return
	}
	var body bytes.Buffer
	if err := k.templates.ExecuteTemplate(&body, p.template, p); err != nil {
		k.Log.Error("a console page cannot be drawn", "request_id", c.id, "error", err)
		http.Error(c.w, "This page cannot be drawn. The proxy's log says why.", http.StatusInternalServerError)
		return
	}
	h.Set("Content-Type", "text/html; charset=utf-8")
	send(c.w, p.status, body.Bytes())
}

type signInData struct{ Next, Error string }

func signInForm(c *adminCall) (page, error) {
	return page{template: "sign-in", Title: "Sign in", Data: signInData{Next: consolePath(c.r.URL.Query().Get("next"))}}, nil
}

func (k *console) signIn(c *adminCall) (page, error) {
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, maxSignInForm)
	if err := c.r.ParseForm(); err != nil {
		return page{}, osb.BadRequest("The form cannot be read. Open the sign-in page and try again.")
	}
	token, next := strings.TrimSpace(c.r.PostForm.Get("token")), consolePath(c.r.PostForm.Get("next"))
	has := k.roleOf(token)
	if has == nobody {
		why := "That is neither the admin token nor the viewer token."
		if k.AdminToken == "" && k.ViewerToken == "" {
			why = "The proxy has no token, so nobody can sign in. Start it with --admin-token."
		}
		k.audit(c, has, http.StatusUnauthorized)
		c.w.Header().Set("WWW-Authenticate", bearerChallenge)
		return page{template: "sign-in", status: http.StatusUnauthorized, Title: "Sign in", Data: signInData{next, why}}, nil
	}
	k.audit(c, has, http.StatusSeeOther)
	setSession(c.w, c.r, newSession(token, time.Now()))
	return page{redirect: next}, nil
}

func signOut(c *adminCall) (page, error) {
	setSession(c.w, c.r, "")
	return page{redirect: consoleSignIn}, nil
}

// consolePath keeps the way back from signing in inside the console.
func consolePath(next string) string {
	u, err := url.ParseRequestURI(next)
	if err != nil || !strings.HasPrefix(next, consoleHome) || !strings.HasPrefix(path.Clean(u.EscapedPath())+"/", consoleHome) {
		return consoleHome
	}
	return u.RequestURI()
}

// pager holds the addresses of a list's first and following page, where it has them.
type pager struct{ First, Next string }

func pagerOf[T any](c *adminCall, list adminapi.List[T]) (p pager) {
	at := func(cursor string) string {
		values := c.r.URL.Query()
		if values.Del("cursor"); cursor != "" {
			values.Set("cursor", cursor)
		}
		return strings.TrimSuffix(rawPath(c.r.URL)+"?"+values.Encode(), "?")
	}
	if c.query.Cursor != "" {
		p.First = at("")
	}
	if list.Next != "" {
		p.Next = at(list.Next)
	}
	return p
}
