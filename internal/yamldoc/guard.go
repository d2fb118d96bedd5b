package yamldoc

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// The YAML library takes hundreds of bytes per token, and time that grows with
// the square of the nesting, the keys of one map and the blank values. These
// limits are checked before it runs.
const (
	maxYAMLBytes = 512 << 10
	maxMarks     = 100_000
	maxTokens    = 30_000
	maxKeys      = 2_000
	maxRescanned = 10_000_000
)

func tooLarge() error {
	return &Error{0, "it is too large to read as YAML; shorten it, or write it as valid JSON"}
}

// checkText bounds the scanner's work: every token needs a mark beside it.
func checkText(text string) error {
	if len(text) > maxYAMLBytes {
		return tooLarge()
	}
	line, marks := 1, 0
	for _, c := range text {
		switch {
		case c == '\n':
			line++
			marks++
		case c < ' ' && c != '\t':
			return &Error{line, "it holds a control character; remove it, or write it as an escape in double quotes"}
		case strings.ContainsRune(`[]{},:-?&*!|<>'"#%`, c):
			marks++
		}
	}
	if marks > maxMarks || rescanned(text) > maxRescanned {
		return tooLarge()
	}
	return nil
}

// rescanned bounds the bytes that the scanner goes over again: the rest of the
// line at each tab or <, and a block scalar for each blank line that ends it.
func rescanned(text string) int64 {
	var inLines, blanks, mostBlanks int64
	for row := range strings.Lines(text) {
		inLines += int64(strings.Count(row, "\t")+strings.Count(row, "<")) * int64(len(row))
		if blanks++; strings.TrimSpace(row) != "" {
			blanks = 0
		}
		mostBlanks = max(mostBlanks, blanks)
	}
	return inLines + mostBlanks*int64(len(text))
}

// level is a collection that is still open. One in brackets has column 0.
type level struct{ column, keys int }

// checkTokens bounds the parser's work. It may count a level twice, so the
// exact depth is left to the builder.
func checkTokens(tokens token.Tokens) error {
	var open []level
	closeBeyond := func(column int) {
		for len(open) > 0 && open[len(open)-1].column > column {
			open = open[:len(open)-1]
		}
	}
	for i, tk := range tokens {
		switch tk.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, level{})
		case token.CollectEntryType:
			closeBeyond(0)
		case token.SequenceEndType, token.MappingEndType:
			closeBeyond(0)
			open = open[:max(len(open)-1, 0)]
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			column := max(entryColumn(tokens, i), 1)
			closeBeyond(column)
			if len(open) == 0 || open[len(open)-1].column < column {
				open = append(open, level{column: column})
			}
			if top := &open[len(open)-1]; tk.Type != token.SequenceEntryType {
				if top.keys++; top.keys > maxKeys {
					return &Error{tk.Position.Line, fmt.Sprintf("a map has more than %d keys; shorten it, or write the document as JSON", maxKeys)}
				}
			}
		}
		if len(open) > 2*maxDepth {
			return tooDeep(tk.Position.Line)
		}
		if i >= maxTokens {
			return tooLarge()
		}
	}
	return nil
}

// entryColumn returns where the entry marked by token i starts: for a colon,
// that is at its key, with any anchor or tag.
func entryColumn(tokens token.Tokens, i int) int {
	start, line := i, tokens[i].Position.Line
	for tokens[i].Type == token.MappingValueType && start > 0 && tokens[start-1].Position.Line == line {
		if in := tokens[start-1].Indicator; in == token.BlockStructureIndicator || in == token.FlowCollectionIndicator {
			break
		}
		start--
	}
	return tokens[start].Position.Column
}
