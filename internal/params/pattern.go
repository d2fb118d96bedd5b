package params

import (
	"errors"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	// patternTime is what one request may spend on matches that can be slow.
	patternTime = 200 * time.Millisecond
	// quickMatch is the pattern size times text length below which a linear
	// match is not worth timing.
	quickMatch       = 1 << 16
	maxPatternLength = 1 << 14
	maxPatternsSize  = 200_000
)

// pattern is a regular expression, run in linear time unless it needs
// look-around or back-references.
type pattern struct {
	source       string
	size         int
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPatternLength {
		return nil, errors.New("is too long")
	}
	p := &pattern{source: source, size: len(source)}
	if tree, err := syntax.Parse(source, syntax.Perl); err == nil {
		if p.size = programSize(tree); p.size > maxPatternsSize {
			return nil, errors.New("is too large")
		}
		if p.linear, err = regexp.Compile(source); err == nil {
			return p, nil
		}
	}
	var err error
	if p.backtracking, err = regexp2.Compile(source, regexp2.ECMAScript); err != nil {
		return nil, errors.New("is not a valid regular expression")
	}
	p.backtracking.MatchTimeout = patternTime
	return p, nil
}

// programSize estimates the instructions that a pattern compiles to.
func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}

func (p *pattern) String() string { return p.source }

// MatchString serves the engine, which only repeats matches that the walker
// has already seen end in time.
func (p *pattern) MatchString(text string) bool {
	if p.linear != nil {
		return p.linear.MatchString(text)
	}
	matched, err := p.backtracking.MatchString(text)
	return matched && err == nil
}

// match runs a pattern on the request's budget.
func (w *walker) match(p *pattern, text string) bool {
	if w.stopped != "" {
		return false
	}
	if work := p.size * len(text); p.linear != nil && work < quickMatch {
		return w.spend(work/1024) && p.linear.MatchString(text)
	}
	start := time.Now()
	var matched bool
	if p.linear != nil {
		matched = p.linear.MatchReader(&timedReader{Reader: strings.NewReader(text), deadline: start.Add(patternTime - w.matching)})
	} else {
		matched = p.MatchString(text)
	}
	if w.matching += time.Since(start); w.matching >= patternTime {
		w.stopped = "could not be checked in time against the pattern " + clip(p.source, maxTextLength)
		return false
	}
	return matched
}

// timedReader ends early at its deadline.
type timedReader struct {
	*strings.Reader
	deadline time.Time
	runes    int
}

func (r *timedReader) ReadRune() (rune, int, error) {
	if r.runes++; r.runes%64 == 0 && time.Now().After(r.deadline) {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
