package api

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"osbproxy/internal/metrics"
)

func TestTheRoutesServedAreThoseOfTheSpecification(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		t.Fatal(err)
	}
	placeholder := regexp.MustCompile(`\{\w+\}`)
	var described, served []string
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+placeholder.ReplaceAllString(path, "{}"))
		}
	}
	router := newAdmin(Options{Metrics: metrics.New("test")}).router(nil)
	err = chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if path, ok := strings.CutPrefix(route, "/api/v1"); ok {
			served = append(served, method+" "+placeholder.ReplaceAllString(path, "{}"))
		}
		return nil
	})
	slices.Sort(described)
	slices.Sort(served)
	if err != nil || len(served) == 0 || !slices.Equal(described, served) {
		t.Errorf("described:\n%s\n\nserved (%v):\n%s", strings.Join(described, "\n"), err, strings.Join(served, "\n"))
	}
}

func TestASessionHasItsTokensRoleUntilItExpires(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	both, adminOnly := newAdmin(Options{AdminToken: "a", ViewerToken: "v"}), newAdmin(Options{AdminToken: "a"})
	session := newSession("a", now)
	for name, c := range map[string]struct {
		api     *adminAPI
		session string
		after   time.Duration
		want    role
	}{
		"admin":                    {both, session, 0, admin},
		"viewer":                   {both, newSession("v", now), 0, viewer},
		"in its last second":       {both, session, sessionLife - time.Second, admin},
		"expired":                  {both, session, sessionLife, nobody},
		"with a later expiry":      {both, "19" + session[2:], sessionLife, nobody},
		"of a replaced token":      {both, newSession("old", now), 0, nobody},
		"of a token that is unset": {adminOnly, newSession("", now), 0, nobody},
		"cut short":                {both, session[:len(session)-1], 0, nobody},
		"the token itself":         {both, "a", 0, nobody},
		"empty":                    {both, "", 0, nobody},
	} {
		if got := c.api.sessionRole(c.session, now.Add(c.after)); got != c.want {
			t.Errorf("%s: role %q, want %q", name, got, c.want)
		}
	}
}
