package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"osbproxy/internal/selector"
)

func (s *section) upstream(names claims) *Upstream {
	s.require("name", "url")
	u := &Upstream{Auth: s.credentials(), Timeout: defaultTimeout, Match: s.terms()}
	u.Name, u.PreviousNames = s.identity(names)
	assign(&u.Paused, s.flag("paused"))
	assign(&u.Adopts, s.flag("adopts"))

	var err error
	if text := s.text("url"); text != "" {
		u.URL, err = upstreamURL(text)
		s.check("url", err)
	}
	if text := s.text("proxy_url"); text != "" {
		u.ProxyURL, err = parseURL(text, "http", "https", "socks5", "socks5h")
		s.check("proxy_url", err)
	}
	if text := s.text("timeout"); text != "" {
		u.Timeout, err = parseTimeout(text)
		s.check("timeout", err)
	}

	u.TLS, u.tlsFiles = s.tls()
	if u.TLS != nil && u.URL != nil && u.URL.Scheme == "http" && (u.ProxyURL == nil || u.ProxyURL.Scheme != "https") {
		s.fault(s.at("url"), "url is http, so ca_file, cert_file and key_file would protect nothing; use https, or remove them")
	}
	u.Connection = u.connection()
	return u
}

func (u *Upstream) connection() string {
	return digest(fmt.Sprint(u.URL), fmt.Sprint(u.ProxyURL), u.Timeout.String(),
		u.Auth.Username, u.Auth.Password, u.Auth.Token, u.tlsFiles.public, u.tlsFiles.private)
}

// parseURL drops the library's error, which quotes the URL and any password in it.
func parseURL(text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" {
		return nil, fmt.Errorf("must be a URL with a host, starting with %s://", strings.Join(schemes, ":// or "))
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("has an impossible port; use one from 1 to 65535")
	}
	if strings.ContainsAny(text, "?#") {
		return nil, errors.New("must have no query or fragment; remove the ? or # and what follows")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return u, nil
}

func upstreamURL(text string) (*url.URL, error) {
	u, err := parseURL(text, "http", "https")
	switch {
	case err != nil:
		return nil, err
	case u.User != nil:
		return nil, errors.New("must not hold credentials; give the username and password on their own")
	case strings.HasSuffix(u.Path, "/v2/catalog"):
		return nil, errors.New("must be the broker's base URL; remove /v2/catalog")
	}
	return u, nil
}

func parseTimeout(text string) (time.Duration, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return 0, fmt.Errorf("has no unit; write %gs for seconds", seconds)
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return 0, errors.New("must be a time above zero, such as 55s or 2m")
	}
	return timeout, nil
}

func (s *section) terms() []selector.Term {
	// Read as no terms, a file cut off here would make the upstream a catch-all.
	if f, ok := s.fields["match"]; ok && f.Value.IsNull() {
		s.fault(f.Line, "match has no terms; list them, or remove the key to match every request")
	}
	var (
		terms []selector.Term
		lines []int
	)
	for _, entry := range s.list("match") {
		if term, ok := s.section("a term", entry).term(); ok {
			terms, lines = append(terms, term), append(lines, entry.Line)
		}
	}
	if i := selector.Contradiction(terms); i >= 0 {
		s.fault(lines[i], "this term contradicts an earlier one on %s, and all must hold; merge them, or remove one", terms[i].Path)
	}
	return terms
}

func (s *section) term() (selector.Term, bool) {
	before := len(s.faults)
	s.require("path", "operator")
	path, operator := s.text("path"), s.text("operator")
	var values []string
	for _, n := range s.list("values") {
		text, _ := s.scalar("an entry of values", n)
		values = append(values, text)
	}
	if len(s.faults) > before || len(s.excused) > 0 {
		return selector.Term{}, false
	}
	term, err := selector.NewTerm(path, operator, values)
	if err != nil {
		for message := range strings.SplitSeq(err.Error(), "\n") {
			key, _, _ := strings.Cut(message, " ")
			s.fault(s.at(key), "%s", message)
		}
	}
	return term, err == nil
}
