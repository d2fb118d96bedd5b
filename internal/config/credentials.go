package config

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"osbproxy/internal/yamldoc"
)

func (s *section) hasCredentials() bool {
	return slices.ContainsFunc(knownKeys("a platform"), s.meant)
}

func (s *section) credentials() Credentials {
	c := Credentials{Username: s.text("username"), Password: s.secret("password", checkPassword), Token: s.secret("token", checkToken)}
	if c.Username != "" {
		s.check("username", checkUsername(c.Username))
	}
	switch password := s.meant("password") || s.meant("password_file"); {
	case s.has("token") || s.has("token_file"):
		if s.has("username") || s.has("password") || s.has("password_file") {
			s.fault(s.line, "%s has both a token and a username or password; keep one kind", s.kind)
		}
	case s.has("username") && !password:
		s.fault(s.at("username"), "username has no password; add password or password_file")
	case password && !s.meant("username"):
		s.fault(s.line, "%s has a password but no username; add one, or use token", s.kind)
	}
	return c
}

// secret reads key or its _file twin. Trailing newlines come from echo and
// editors, and are never meant.
func (s *section) secret(key string, check func(string) error) string {
	value, twin := s.text(key), key+"_file"
	switch {
	case s.has(key) && s.has(twin):
		s.fault(s.at(twin), "both %s and %s are given; keep one", key, twin)
		return ""
	case s.has(twin):
		_, data, ok := s.textFile(twin)
		if !ok {
			return ""
		}
		key, value = twin, string(data)
	case value == "":
		return ""
	}
	value = strings.TrimRight(value, "\r\n")
	s.check(key, check(value))
	return value
}

// textFile reads the file named under key. A fault does not repeat the name,
// which may be the secret itself.
func (s *section) textFile(key string) (name string, data []byte, ok bool) {
	if name = s.text(key); name == "" {
		return "", nil, false
	}
	data, err := s.read(s.resolve(name))
	if err == nil {
		data, err = yamldoc.Text(data)
	}
	if err != nil {
		s.fault(s.at(key), "%s cannot be read: %v; name a text file, by a path that is absolute or relative to %s", key, err, filepath.Dir(s.path)+"/")
	}
	return name, data, err == nil
}

func checkPassword(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("is empty; give it a value")
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("holds a line break or another control character; keep it to one line of text")
	}
	return nil
}

func checkUsername(text string) error {
	if strings.Contains(text, ":") {
		return errors.New("holds a colon, which basic authentication cannot carry; choose another")
	}
	return checkPassword(text)
}

func checkToken(text string) error {
	if err := checkPassword(text); err != nil {
		return err
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return errors.New("holds a space; give the token alone, without the word Bearer")
	}
	return nil
}
