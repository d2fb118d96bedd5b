package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	sessionCookie = "osbproxy_session"
	sessionLife   = 8 * time.Hour
)

// newSession returns EXPIRY.NONCE.SIGNATURE. The token is the signing key, so
// any replica can check a session without state, and replacing a token ends
// all that were made with it.
func newSession(token string, now time.Time) string {
	return signSession(token, strconv.FormatInt(now.Add(sessionLife).Unix(), 10)+"."+rand.Text())
}

func signSession(token, claim string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("osbproxy console session " + claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// sessionRole is the role of the token that signed a session which has yet to expire.
func (a *adminAPI) sessionRole(session string, now time.Time) role {
	expiry, rest, _ := strings.Cut(session, ".")
	nonce, _, _ := strings.Cut(rest, ".")
	if until, err := strconv.ParseInt(expiry, 10, 64); err != nil || now.Unix() >= until {
		return nobody
	}
	signedBy := func(token string) bool {
		return token != "" && equalSecrets(session, signSession(token, expiry+"."+nonce))
	}
	switch {
	case signedBy(a.AdminToken):
		return admin
	case signedBy(a.ViewerToken):
		return viewer
	}
	return nobody
}

// setSession stores a session in the browser; "" removes it.
func setSession(w http.ResponseWriter, r *http.Request, session string) {
	cookie := &http.Cookie{
		Name: sessionCookie, Value: session, Path: consoleHome, MaxAge: int(sessionLife.Seconds()), HttpOnly: true,
		// Lax lets a link in an alert open its page. No GET reveals or changes anything.
		SameSite: http.SameSiteLaxMode,
		// Behind a load balancer only the headers tell that the browser uses TLS.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") || r.Header.Get("X-Forwarded-Proto") == "https",
	}
	if session == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}
