package config

import (
	"os"
	"regexp"
	"strings"

	"osbproxy/internal/yamldoc"
)

// reference matches the escape $${, a whole ${NAME}, or a ${ that starts neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*\})?`)

// expand replaces the variables in a scalar. What they hold is never read again,
// as YAML or for more variables.
func (l *loader) expand(n *yamldoc.Node) (string, bool) {
	before := len(l.faults)
	text := reference.ReplaceAllStringFunc(n.Text, func(found string) string {
		switch found {
		case "$${":
			return "${"
		case "${":
			l.fault(n.Line, "${ starts no variable; write ${NAME}, or $${ for the text ${")
			return ""
		}
		name := strings.Trim(found, "${}")
		value, set := os.LookupEnv(name)
		if !set {
			l.fault(n.Line, "the variable %s is not set; set it, or write $${ for the text ${", name)
		}
		return value
	})
	if len(l.faults) > before {
		return "", false
	}
	return text, true
}

// expanded returns a copy of n with every variable replaced. A scalar that held
// one is a string, whatever it now looks like.
func (l *loader) expanded(n *yamldoc.Node) *yamldoc.Node {
	out := &yamldoc.Node{Kind: n.Kind, Line: n.Line}
	out.Text, _ = l.expand(n)
	out.Plain = n.Plain && out.Text == n.Text
	for _, item := range n.Items {
		out.Items = append(out.Items, l.expanded(item))
	}
	for _, f := range n.Fields {
		f.Value = l.expanded(f.Value)
		out.Fields = append(out.Fields, f)
	}
	return out
}
