package upstream

import (
	"maps"
	"net/http"
	"strings"

	"osbproxy/internal/osb"
)

// header returns the request's end-to-end headers, with our credentials for the caller's.
func (c *Client) header(req *osb.Request) http.Header {
	h := make(http.Header, len(req.Header)+2)
	maps.Copy(h, req.Header)
	dropHopHeaders(h)
	// We read every answer, so the transport must be the one to pick its encoding.
	delete(h, "Accept-Encoding")
	delete(h, "Expect")
	delete(h, "Authorization")
	if c.authorization != nil {
		h["Authorization"] = c.authorization
	}
	if h["User-Agent"] == nil {
		h["User-Agent"] = []string{""}
	}
	// net/http repeats any call that carries one of these in canonical
	// spelling. In lower case it is the same header to the broker.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values := h[name]; values != nil {
			delete(h, name)
			h[strings.ToLower(name)] = values
		}
	}
	return h
}

// dropHopHeaders removes what describes one connection or one framing of the body.
func dropHopHeaders(h http.Header) {
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range [...]string{
		"Connection", "Content-Length", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
	} {
		delete(h, name)
	}
}
