package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"osbproxy/internal/yamldoc"
)

// keysByKind lists the keys of each kind of map in the file.
func keysByKind() map[string]string {
	const credentials = "username password password_file token token_file"
	return map[string]string{
		"the file":    "brokers removed",
		"a broker":    "name path previous_names platforms upstreams policy plans",
		"a platform":  credentials,
		"an upstream": "name previous_names url " + credentials + " timeout ca_file cert_file key_file proxy_url paused adopts match",
		"a term":      "path operator values",
		"policy":      "mode send always_send empty_update convert validation undeclared_keys aliases",
		"aliases":     "enabled missing scope auto name_key id_key",
		"a plan":      "service plan policy updatable schemas values_files values",
		"schemas":     "create update bind",
	}
}

func knownKeys(kind string) []string { return strings.Fields(keysByKind()[kind]) }

// section is a map of the file whose keys have been checked. Its methods give
// zero values for what is absent or at fault, and quote no value.
type section struct {
	*loader
	kind   string
	line   int
	fields map[string]yamldoc.Field
	// excused are absent keys whose absence follows from a fault already noted.
	excused []string
}

// word is a text of the file, with its variables expanded.
type word struct {
	text string
	line int
}

// keyLike keeps the tail of a password that has a comma in it out of messages.
var keyLike = regexp.MustCompile(`^[A-Za-z_ -]{1,40}$`)

func (l *loader) section(kind string, n *yamldoc.Node) *section {
	s, known := &section{loader: l, kind: kind, line: n.Line, fields: map[string]yamldoc.Field{}}, knownKeys(kind)
	if n.Kind != yamldoc.Map {
		l.fault(n.Line, "%s must be a map of keys and values; its keys are %s", kind, strings.Join(known, ", "))
		s.excused = known
	}
	for _, f := range n.Fields {
		if slices.Contains(known, f.Key) {
			s.fields[f.Key] = f
			continue
		}
		if kind == "the file" && strings.HasPrefix(f.Key, "x-") {
			continue
		}
		near := nearest(f.Key, known)
		switch {
		case near != "":
			l.fault(f.Line, "unknown key %q in %s; did you mean %s?", f.Key, kind, near)
			s.excused = append(s.excused, near)
		case keyLike.MatchString(f.Key) && !f.Value.IsNull():
			l.fault(f.Line, "unknown key %q in %s; check its indentation, or use one of %s", f.Key, kind, strings.Join(known, ", "))
		default:
			l.fault(f.Line, "unknown key in %s; put a space after each colon, quote a value that has a comma, and use only %s", kind, strings.Join(known, ", "))
		}
	}
	return s
}

// nearest returns the choice that typed is a slip for, if any.
func nearest(typed string, choices []string) string {
	if !keyLike.MatchString(typed) {
		return ""
	}
	best, least := "", 3
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), choice); d < least {
			best, least = choice, d
		}
	}
	return best
}

func (s *section) has(key string) bool {
	_, ok := s.fields[key]
	return ok
}

// meant is has, also for a misspelt key.
func (s *section) meant(key string) bool {
	return s.has(key) || slices.Contains(s.excused, key)
}

// at returns the line of key, else that of the section.
func (s *section) at(key string) int {
	if f, ok := s.fields[key]; ok {
		return f.Line
	}
	return s.line
}

func (s *section) require(keys ...string) {
	for _, key := range keys {
		if !s.meant(key) {
			s.fault(s.line, "%s has no %s; add that key", s.kind, key)
		}
	}
}

// check notes an error that reads on from the name of the key.
func (s *section) check(key string, err error) {
	if err != nil {
		s.fault(s.at(key), "%s %v", key, err)
	}
}

// child returns the map under key, which may be absent or left blank.
func (s *section) child(key string) *section {
	n := s.fields[key].Value
	if n.IsNull() {
		n = &yamldoc.Node{Kind: yamldoc.Map, Line: s.at(key)}
	}
	return s.section(key, n)
}

// scalar takes any scalar as the text that was typed, so 0123 stays 0123.
func (l *loader) scalar(key string, n *yamldoc.Node) (string, bool) {
	switch {
	case n.Kind != yamldoc.Scalar:
		l.fault(n.Line, "%s must be a single value, not a list or a map; quote it if it starts with a bracket", key)
	case n.IsNull():
		l.fault(n.Line, "%s has no value; give one, in quotes if it is null or ~ or starts with # or &", key)
	default:
		return l.expand(n)
	}
	return "", false
}

// text gives "" only for what is absent or at fault.
func (s *section) text(key string) string {
	if !s.has(key) {
		return ""
	}
	text, ok := s.scalar(key, s.fields[key].Value)
	if ok && text == "" {
		s.fault(s.at(key), "%s is empty; give it a value, or check the variable that it names", key)
	}
	return text
}

func (s *section) list(key string) []*yamldoc.Node {
	n := s.fields[key].Value
	if n.IsNull() {
		return nil
	}
	if n.Kind != yamldoc.List {
		s.fault(s.at(key), "%s must be a list; put its entries in [ ], or start each with a dash", key)
	}
	return n.Items
}

// entries is list for a key that needs at least one.
func (s *section) entries(key string) []*yamldoc.Node {
	if f, ok := s.fields[key]; ok && (f.Value.IsNull() || f.Value.Kind == yamldoc.List && len(f.Value.Items) == 0) {
		s.fault(f.Line, "%s is empty; list at least one", key)
	}
	return s.list(key)
}

func (s *section) words(key string) []word {
	var words []word
	for _, n := range s.list(key) {
		if text, ok := s.scalar("an entry of "+key, n); text != "" {
			words = append(words, word{text, n.Line})
		} else if ok {
			s.fault(n.Line, "an entry of %s is empty; fill it in or remove it", key)
		}
	}
	return words
}

// texts is never nil, which tells an empty list from an absent one.
func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.text
	}
	return all
}

func (s *section) choice(key string, choices ...string) string {
	text := s.text(key)
	if text != "" && !slices.Contains(choices, text) {
		s.fault(s.at(key), "%s must be one of %s", key, strings.Join(choices, ", "))
		return ""
	}
	return text
}

// flag takes the words of YAML 1.1 too: where only a boolean fits, they are not ambiguous.
func (s *section) flag(key string) *bool {
	switch strings.ToLower(s.text(key)) {
	case "":
	case "true", "yes", "on":
		return new(true)
	case "false", "no", "off":
		return new(false)
	default:
		s.fault(s.at(key), "%s must be true or false", key)
	}
	return nil
}

func assign[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}
