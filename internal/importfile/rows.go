// Package importfile reads the instances of an import: a JSON list of objects,
// or objects one after another, as in JSON Lines. A bad row spoils no other.
package importfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"osbproxy/internal/jsonval"
	"osbproxy/internal/osb"
)

// Row is one instance, or in Fault why a part of the file is not one.
type Row struct {
	// Line is where the row begins.
	Line       int
	ID, Broker string
	// Body is the row without its id and broker, with numbers as they were written.
	Body  []byte
	Fault string
}

// Read splits text, which is UTF-8 with LF line ends, into rows.
func Read(text []byte) []Row {
	var (
		rows         []Row
		line, opened = 1, 0
		broken       bool
	)
	for at := 0; at < len(text); {
		size := 1
		switch c := text[at]; {
		case c == ' ', c == '\t', c == '\n', c == ',':
		case isRemark(text[at:]):
			rest, _, _ := bytes.Cut(text[at:], []byte{'\n'})
			size = len(rest)
		case c == '[' && opened == 0:
			opened = line
		case c == ']' && opened != 0:
			opened = 0
		default:
			var raw json.RawMessage
			if err := json.NewDecoder(bytes.NewReader(text[at:])).Decode(&raw); err == nil && raw[0] == '{' {
				size, rows = len(raw), append(rows, readRow(line, raw))
			} else if err == nil && opened != 0 {
				size, rows = len(raw), append(rows, Row{Line: line, Fault: notARow})
			} else {
				size, broken = spoilt(text, at), true
				rows = append(rows, Row{Line: line, Fault: syntaxFault(err, text[at:at+size], line)})
			}
		}
		line += bytes.Count(text[at:at+size], []byte{'\n'})
		at += size
	}
	if opened != 0 && !broken {
		rows = append(rows, Row{Line: opened, Fault: "the list that begins here has no closing ]: the file may be cut short"})
	}
	return rows
}

// isRemark reports whether text starts with a comment or a Markdown code fence.
func isRemark(text []byte) bool {
	return bytes.HasPrefix(text, []byte("#")) || bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("```"))
}

const notARow = `it is not a JSON object such as {"id": …, "service_id": …, "plan_id": …}`

// spoilt is the length of a broken row: its line, and those after it that are
// indented further or that close a bracket.
func spoilt(text []byte, at int) (size int) {
	indent := func(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t")) }
	own, seen := indent(text[bytes.LastIndexByte(text[:at], '\n')+1:]), 0
	for line := range bytes.Lines(text[at:]) {
		if rest := bytes.TrimSpace(line); len(rest) > 0 {
			if seen > 0 && indent(line) <= own && (rest[0] != '}' || indent(line) < own) {
				break
			}
			size = seen + len(bytes.TrimRight(line, "\n"))
		}
		seen += len(line)
	}
	return max(size, 1)
}

// syntaxFault leaves out the decoder's words, which quote the text.
func syntaxFault(err error, skipped []byte, line int) string {
	fault := "it is not valid JSON: check its quotes, commas and brackets"
	syntax, placed := errors.AsType[*json.SyntaxError](err)
	switch {
	case skipped[0] != '{':
		fault = notARow
	case errors.Is(err, io.ErrUnexpectedEOF), placed && syntax.Offset > int64(len(skipped)):
		fault = "it ends before its closing }"
	case placed && syntax.Offset > 0:
		before := skipped[:syntax.Offset-1]
		if lines := bytes.Count(before, []byte{'\n'}); lines > 0 {
			fault = fmt.Sprintf("it is not valid JSON at line %d: check its quotes, commas and brackets", line+lines)
		}
	}
	if lines := bytes.Count(skipped, []byte{'\n'}); lines > 0 {
		return fmt.Sprintf("%s; nothing up to the end of line %d was read", fault, line+lines)
	}
	return fault + "; the rest of the line was not read"
}

func readRow(line int, raw []byte) Row {
	row := Row{Line: line}
	value, err := jsonval.Parse(raw)
	if err != nil {
		row.Fault = "it cannot be read: " + err.Error()
		return row
	}
	fields, _ := value.(map[string]any)
	row.ID, row.Broker = osb.Text(fields, "id"), osb.Text(fields, "broker")
	switch _, isText := fields["broker"].(string); {
	case row.ID == "":
		row.Fault = `it needs "id": the instance's ID, in quotes`
	case row.ID != strings.TrimSpace(row.ID):
		row.Fault = `its "id" begins or ends with a space: take that out`
	case !isText && fields["broker"] != nil:
		row.Fault = `"broker" must be a name, in quotes`
	}
	delete(fields, "id")
	delete(fields, "broker")
	row.Body = jsonval.Encode(fields)
	return row
}
