package yamldoc

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"
)

const (
	invalidYAML  = "it is not valid YAML or JSON; check the indentation, and quote a value that has punctuation in it"
	noBreakSpace = "a no-break space, as copied from a web page, stands where YAML needs a plain space; replace it"
)

// misplacedNoBreak matches a no-break space as an indent, or after a dash or colon.
var misplacedNoBreak = regexp.MustCompile(`^[ -]*\x{a0}|:\x{a0}`)

func parseYAML(text string) (root *Node, err error) {
	defer func() {
		// The library indexes past the end of some broken documents.
		if recover() != nil {
			root, err = nil, &Error{0, invalidYAML}
		}
	}()
	if err := checkText(text); err != nil {
		return nil, err
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	var s scanner.Scanner
	s.Init(text)
	tokens, err := s.Scan()
	for _, tk := range tokens {
		// For each such tab, the scanner loses a character after the closing quote.
		if tk.Type == token.DoubleQuoteType && innerTab.MatchString(tk.Origin) {
			return nil, &Error{tk.Position.Line, `a tab stands inside double quotes; write it as \t`}
		}
	}
	if err != nil {
		return nil, syntaxError(text, err)
	}
	if tokens, err = document(tokens); err != nil || len(tokens) == 0 {
		return nil, err
	}
	if err := checkTokens(tokens); err != nil {
		return nil, err
	}
	file, err := parseTokens(tokens)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	b := builder{anchors: map[string]anchor{}}
	root, _, err = b.node(file.Docs[0].Body, 0)
	return root, err
}

// document returns the tokens of the only document, without comments, directives and markers.
func document(tokens token.Tokens) (token.Tokens, error) {
	var body token.Tokens
	ended, directiveLine := false, 0
	for i, tk := range tokens {
		switch {
		case tk.Type == token.CommentType, tk.Position.Line == directiveLine:
		case tk.Type == token.DirectiveType && len(body) == 0:
			if i+1 == len(tokens) || tokens[i+1].Value != "YAML" {
				return nil, &Error{tk.Position.Line, invalidYAML}
			}
			directiveLine = tk.Position.Line
		case tk.Type == token.DocumentHeaderType, tk.Type == token.DocumentEndType:
			ended = len(body) > 0
		case ended:
			return nil, &Error{tk.Position.Line, "a second document starts here; keep one, by removing the --- or ... before it"}
		default:
			if len(body) > 0 && endsBlankEntry(body[len(body)-1], tk) {
				at := *body[len(body)-1].Position
				at.Column += len("- ")
				body.Add(&token.Token{Type: token.ImplicitNullType, Position: &at})
			}
			body.Add(tk)
		}
	}
	return body, nil
}

// endsBlankEntry reports a dash with nothing under it. Left blank, the parser
// would take a key in the dash's own column for its content.
func endsBlankEntry(dash, next *token.Token) bool {
	return dash.Type == token.SequenceEntryType && next.Position.Line > dash.Position.Line && next.Position.Column <= dash.Position.Column
}

// parseTokens hides long values from the parser, which copies the keys above
// each node into a path: long keys would multiply the memory used.
func parseTokens(tokens token.Tokens) (*ast.File, error) {
	const longest = 8
	whole := make([]string, len(tokens))
	for i, tk := range tokens {
		if whole[i] = tk.Value; len(tk.Value) > longest && tk.Type != token.TagType {
			tk.Value = tk.Value[:longest]
		}
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	for i, tk := range tokens {
		tk.Value = whole[i]
	}
	return file, err
}

// syntaxError replaces the library's errors, which quote the document.
func syntaxError(text string, err error) error {
	var (
		scanned *scanner.InvalidTokenError
		parsed  yaml.Error
		line    int
		cause   string
	)
	if errors.As(err, &scanned) {
		line, cause = scanned.Token.Position.Line, scanned.Token.Error
	} else if errors.As(err, &parsed) && parsed.GetToken() != nil {
		line, cause = parsed.GetToken().Position.Line, parsed.GetMessage()
	}
	has := func(part string) bool { return strings.Contains(cause, part) }
	message := invalidYAML
	tab, noBreak, fence := near(text, line, tabIndent), near(text, line, misplacedNoBreak), near(text, line, codeFence)
	switch {
	case fence > 0:
		line, message = fence, "a Markdown code fence was pasted with the text; remove the lines of backticks"
	case noBreak > 0:
		line, message = noBreak, noBreakSpace
	case has("quoted text"), has("document separator"):
		message = "a quote is never closed; add the closing quote"
	case has("escape"):
		message = "a backslash in double quotes starts an unknown escape; use single quotes, or double the backslash"
	case has("']'"), has("'}'"), has("flow map"):
		message = "a bracket, brace or comma is missing or out of place; inside [ ] and { }, quote a value that holds ${...}, a bracket or a comma"
	case tab > 0:
		line, message = tab, "a tab is used to indent; YAML indents with spaces only"
	case has("tab character"):
		message = "a tab stands where YAML needs a space; replace it"
	}
	return &Error{line, message}
}

var (
	tabIndent = regexp.MustCompile(`^ *\t\s*\S`)
	innerTab  = regexp.MustCompile(`\S *\t[ \t]*\S`)
	codeFence = regexp.MustCompile("^```")
)

// near returns the line that matches, of the one reported and the two beside
// it: a fault can make two lines read as one.
func near(text string, line int, pattern *regexp.Regexp) int {
	n := 0
	for row := range strings.Lines(text) {
		if n++; n >= line-1 && n <= line+1 && pattern.MatchString(row) {
			return n
		}
	}
	return 0
}
