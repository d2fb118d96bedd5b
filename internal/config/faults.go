package config

import (
	"fmt"
	"strings"
)

// Fault is one reason to refuse a configuration. It never holds a secret.
type Fault struct {
	File string `json:"file"`
	// Line is 0 for a fault of the whole file.
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// String gives the fault as file:line: message.
func (f Fault) String() string {
	if f.Line == 0 {
		return fmt.Sprintf("%s: %s", f.File, f.Message)
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
}

// Faults is every reason to refuse a configuration, by file and line.
type Faults struct{ List []Fault }

func (f *Faults) Error() string {
	lines := make([]string, len(f.List))
	for i, fault := range f.List {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}
