package yamldoc

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"
)

const invalidYAML = "it is not valid YAML or JSON; check the indentation, and quote a value that has punctuation in it"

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
			body.Add(tk)
		}
	}
	return body, nil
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
	switch tab := tabIndentNear(text, line); {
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

// tabIndentNear looks at the next line too, since a tab can make it continue the one reported.
func tabIndentNear(text string, line int) int {
	n := 0
	for row := range strings.Lines(text) {
		n++
		content := strings.TrimLeft(row, " \t")
		if (n == line || n == line+1) && content != "\n" && strings.Contains(row[:len(row)-len(content)], "\t") {
			return n
		}
	}
	return 0
}
