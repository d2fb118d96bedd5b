// Package render writes the command line's output. Names, IDs and messages come
// from platforms and brokers, so nothing in them may reach a terminal as a command.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text spells out control characters, direction marks and stray bytes, as in \n and \x1b.
func Text(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Count gives "1 plan" or "2 plans".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Page writes lines and tables. It keeps the first error, and writes nothing after it.
type Page struct {
	w   io.Writer
	err error
}

// New returns a page that writes to w at once.
func New(w io.Writer) *Page { return &Page{w: w} }

// Err is the first error of writing.
func (p *Page) Err() error { return p.err }

func (p *Page) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

// Line writes exactly one line, whatever the arguments hold.
func (p *Page) Line(format string, args ...any) { p.write(Text(fmt.Sprintf(format, args...)) + "\n") }

// Table writes rows in aligned columns, each line after indent.
func (p *Page) Table(indent string, rows [][]string) {
	var aligned bytes.Buffer
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
		}
		_, _ = io.WriteString(table, strings.Join(cells, "\t")+"\n") // a buffer takes everything
	}
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.write(indent + strings.TrimRight(line, " \n") + "\n")
	}
}

// JSON writes an indented value. What encoding/json leaves raw and a terminal may act on is escaped too.
func (p *Page) JSON(value any) {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		p.err = err
		return
	}
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	p.write(safe.String())
}
