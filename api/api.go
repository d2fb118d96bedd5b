// Package api is HTTP in: the OSB routes, the admin routes and the console.
// It makes no decisions, and writes no SQL.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"osbproxy/broker"
	"osbproxy/internal/metrics"
	"osbproxy/internal/osb"
)

const (
	// writeTimeout is how long a client may take to read an answer.
	writeTimeout = 30 * time.Second
	// discardTimeout is how long we listen to a body that is too large before refusing it.
	discardTimeout = 5 * time.Second
	// retryAfter is the seconds that a 503 of ours asks for.
	retryAfter = "5"
)

// Options are the parts that the handlers are made of.
type Options struct {
	Service *broker.Service
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// An empty token admits nobody.
	AdminToken, ViewerToken string
}

// TwoPorts returns the handler for platforms and the one for operators.
func TwoPorts(opts Options) (platforms, operators http.Handler) {
	return newOSB(opts), newAdmin(opts).routes(nil)
}

// OnePort returns a handler for both. Since platforms can reach it, /metrics needs a token.
func OnePort(opts Options) http.Handler {
	return newAdmin(opts).routes(newOSB(opts))
}

// equalSecrets takes the same time wherever, and by however much, the two differ.
func equalSecrets(given, wanted string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(wanted))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && wanted != ""
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// requestID is the caller's own name for the request, if it gave one.
func requestID(r *http.Request) string {
	for _, name := range [...]string{osb.HeaderRequestIdentity, "X-Request-Id"} {
		if id := r.Header.Get(name); id != "" {
			return id[:min(len(id), 256)]
		}
	}
	return uuid.NewString()
}

// rawPath is the path as it was sent. URL.EscapedPath alone would turn %2F
// into a slash where the path also holds a character that needed escaping.
func rawPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	var err error
	if r.ContentLength <= osb.MaxRequest {
		var body []byte
		if body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, osb.MaxRequest)); err == nil {
			return body, nil
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || err == nil {
		// Many clients read no answer until they have sent everything, and would see only a broken pipe.
		if r.Header.Get("Expect") == "" && http.NewResponseController(w).SetReadDeadline(time.Now().Add(discardTimeout)) == nil {
			_, _ = io.Copy(io.Discard, r.Body) // the answer is the same however this ends
		}
		return nil, osb.Errorf(http.StatusRequestEntityTooLarge, "The request body is larger than 1 MiB. Send less.")
	}
	return nil, osb.Errorf(http.StatusRequestTimeout, "The request body did not arrive whole in time. Send it again.")
}

// refusal is the one place where an error becomes something that a caller may read.
func refusal(err error, log *slog.Logger, requestID string) *osb.Error {
	if known, ok := errors.AsType[*osb.Error](err); ok {
		return known
	}
	if errors.Is(err, context.Canceled) {
		return osb.Cancelled()
	}
	log.Error("the database cannot be used", "request_id", requestID, "error", err)
	return osb.Unavailable("The proxy cannot use its database, and does nothing that it cannot record. Try again shortly.")
}

// send writes an answer, and gives up on a client that doesn't read it.
func send(w http.ResponseWriter, status int, body []byte) {
	// Either fails only if the client has gone, and then nobody is left to tell.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
