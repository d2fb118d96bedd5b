package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"osbproxy/internal/yamldoc"
)

const nameRule = "up to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit"

var (
	namePattern    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	segmentPattern = regexp.MustCompile(`^[A-Za-z0-9._~-]+$`)
)

func (l *loader) root(c *Config, n *yamldoc.Node) {
	s := l.section("the file", n)
	s.require("brokers")
	names, paths := claims{}, claims{}
	for _, entry := range s.entries("brokers") {
		c.Brokers = append(c.Brokers, l.section("a broker", entry).broker(names, paths))
	}
	for _, w := range s.words("removed") {
		if err := c.checkRemoved(w.text); err != nil {
			l.fault(w.line, "an entry of removed %v", err)
		}
		c.Removed = append(c.Removed, w.text)
	}
}

// claims holds the line on which each name or path was first used.
type claims map[string]int

func (l *loader) claim(taken claims, what string, w word) {
	if first, twice := taken[w.text]; twice {
		l.fault(w.line, "the %s %s is already used on line %d; each must be different", what, w.text, first)
		return
	}
	taken[w.text] = w.line
}

// identity reads name and previous_names, which share one namespace: a stored
// name must lead to exactly one broker or upstream.
func (s *section) identity(taken claims) (name string, previous []string) {
	admit := func(key string, w word) bool {
		if !namePattern.MatchString(w.text) {
			s.fault(w.line, "%s must be %s", key, nameRule)
			return false
		}
		s.claim(taken, "name", w)
		return true
	}
	if text := s.text("name"); text != "" && admit("name", word{text, s.at("name")}) {
		name = text
	}
	for _, w := range s.words("previous_names") {
		if admit("an entry of previous_names", w) {
			previous = append(previous, w.text)
		}
	}
	return name, previous
}

func (s *section) broker(names, paths claims) *Broker {
	s.require("name", "upstreams")
	b := &Broker{Policy: defaultPolicy()}
	b.Name, b.PreviousNames = s.identity(names)
	b.Path = s.brokerPath(b.Name, paths)

	for _, entry := range s.entries("platforms") {
		platform := s.section("a platform", entry)
		if !platform.hasCredentials() {
			s.fault(entry.Line, "a platform needs a username and password, or a token")
		}
		b.Platforms = append(b.Platforms, platform.credentials())
	}

	upstreamNames, adopter := claims{}, 0
	for i, entry := range s.entries("upstreams") {
		upstream := s.section("an upstream", entry)
		u := upstream.upstream(upstreamNames)
		b.Upstreams = append(b.Upstreams, u)
		if u.Adopts && adopter > 0 {
			s.fault(upstream.at("adopts"), "adopts is already set on line %d; only one upstream of a broker can adopt", adopter)
		} else if u.Adopts {
			adopter = upstream.at("adopts")
		}
		if i == 0 && !s.meant("platforms") {
			b.Platforms = []Credentials{u.Auth}
			if !upstream.hasCredentials() {
				s.fault(s.line, "nobody could call this broker; add platforms, or give its first upstream a username and password or a token")
			}
		}
	}

	s.child("policy").override().apply(&b.Policy)
	if b.Policy.Aliases.NameKey == b.Policy.Aliases.IDKey {
		s.fault(s.at("policy"), equalAliasKeys)
	}
	s.planRules(b)
	return b
}

func (s *section) brokerPath(name string, taken claims) string {
	path := s.text("path")
	if !s.meant("path") && name != "" {
		path = "/" + name
	}
	if path == "" {
		return ""
	}
	if err := checkPath(path); err != nil {
		if !s.has("path") {
			err = fmt.Errorf("is /NAME by default, and %w", err)
		}
		s.check("path", err)
		return ""
	}
	path = "/" + strings.Trim(path, "/")
	s.claim(taken, "path", word{path, s.at("path")})
	return path
}

func checkPath(path string) error {
	if path == "/" {
		return nil
	}
	rest, rooted := strings.CutPrefix(strings.TrimSuffix(path, "/"), "/")
	for segment := range strings.SplitSeq(rest, "/") {
		if !rooted || !segmentPattern.MatchString(segment) || segment == "." || segment == ".." {
			return errors.New("must be like /sql or /eu/sql: a leading slash, then letters, digits and . _ ~ - between single slashes")
		}
		if segment == "v2" {
			return errors.New("must not hold v2, which platforms add themselves; set another path")
		}
	}
	for _, own := range []string{"/api/v1", "/console", "/metrics", "/healthz", "/readyz"} {
		if strings.HasPrefix(path+"/", own+"/") {
			return fmt.Errorf("collides with the proxy's own %s; set another path", own)
		}
	}
	return nil
}

func (c *Config) checkRemoved(entry string) error {
	broker, upstream, both := strings.Cut(entry, "/")
	if !namePattern.MatchString(broker) || both && !namePattern.MatchString(upstream) {
		return errors.New("must be BROKER or BROKER/UPSTREAM, each " + nameRule)
	}
	for _, b := range c.Brokers {
		if b.Name != broker && !slices.Contains(b.PreviousNames, broker) {
			continue
		}
		if !both || slices.ContainsFunc(b.Upstreams, func(u *Upstream) bool {
			return u.Name == upstream || slices.Contains(u.PreviousNames, upstream)
		}) {
			return fmt.Errorf("names %s, which is still in use as a name or previous name; take it out of one place", entry)
		}
	}
	return nil
}
