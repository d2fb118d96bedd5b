package api

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"osbproxy/internal/osb"
)

// maxWarningBytes keeps an answer's headers within what common reverse proxies
// buffer. The history has every warning whole.
const maxWarningBytes = 2500

func errorAnswer(e *osb.Error) *osb.Answer {
	var body osb.Object
	if e.Code != "" {
		body = body.With("error", e.Code)
	}
	answer := osb.NewAnswer(e.Status, body.With("description", e.Description))
	switch e.Status {
	case http.StatusServiceUnavailable:
		answer.Header.Set("Retry-After", retryAfter)
	case http.StatusUnauthorized:
		answer.Header.Set("WWW-Authenticate", `Basic realm="osbproxy"`)
	}
	return answer
}

func writeAnswer(w http.ResponseWriter, req *osb.Request, answer *osb.Answer) {
	h := w.Header()
	// Without this key net/http would guess a type that the upstream never sent.
	h["Content-Type"] = nil
	maps.Copy(h, answer.Header)
	h["Content-Length"] = []string{strconv.Itoa(len(answer.Body))}
	if h["X-Request-Id"] == nil {
		h["X-Request-Id"] = []string{req.ID}
	}
	if h[osb.HeaderRequestIdentity] == nil {
		h[osb.HeaderRequestIdentity] = req.Header[osb.HeaderRequestIdentity]
	}
	room := maxWarningBytes
	for _, warning := range answer.Warnings {
		if len(warning) > maxWarningBytes/5 {
			warning = strings.ToValidUTF8(warning[:maxWarningBytes/5], "") + "..."
		}
		line := "299 osbproxy " + strconv.QuoteToASCII(warning)
		if room -= len(line); room >= 0 {
			h.Add("Warning", line)
		}
	}
	send(w, answer.Status, answer.Body)
}
