package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows on stderr how far a command has come: as a bar on a terminal, else as a line each second.
type progress struct {
	label       string
	done, total int64
	bar         *progressbar.ProgressBar
	shownAt     time.Time
}

func newProgress(label string, total int64) *progress {
	p := &progress{label: label, total: total}
	if total > 0 && term.IsTerminal(int(os.Stderr.Fd())) {
		p.bar = progressbar.Default(total, label)
	}
	return p
}

// The bar's errors are those of writing to a terminal, which must not stop the work.

func (p *progress) add(n int) {
	p.done += int64(n)
	if p.bar != nil {
		_ = p.bar.Set64(min(p.done, p.total))
	} else if time.Since(p.shownAt) >= time.Second || p.done == p.total {
		p.shownAt = time.Now()
		fmt.Fprintf(os.Stderr, "%s: %d of %d\n", p.label, p.done, p.total)
	}
}

func (p *progress) finish() {
	if p.bar != nil && !p.bar.IsFinished() {
		_ = p.bar.Exit()
	}
}
