package harness

import (
	"strings"
	"testing"
)

// logs collects what a proxy writes.
type logs struct {
	watched
	text strings.Builder
}

func (l *logs) Write(data []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.notify()
	return l.text.Write(data)
}

// Logs is all that the proxy has written, across restarts. A line may arrive
// after the answer that it describes: WaitLog first, or Stop.
func (p *Proxy) Logs() string {
	p.logs.Lock()
	defer p.logs.Unlock()
	return p.logs.text.String()
}

// WaitLog gives the first line of the current run that holds every part.
func (p *Proxy) WaitLog(parts ...string) string {
	p.t.Helper()
	return p.waitLog(p.run.Load().logStart, parts)
}

// WaitLogAfter is WaitLog for lines written after action begins.
func (p *Proxy) WaitLogAfter(action func(), parts ...string) string {
	p.t.Helper()
	from := len(p.Logs())
	action()
	return p.waitLog(from, parts)
}

func (p *Proxy) waitLog(from int, parts []string) (found string) {
	p.t.Helper()
	p.logs.until(func() bool {
		for line := range strings.Lines(p.logs.text.String()[from:]) {
			if !strings.HasSuffix(line, "\n") {
				break
			}
			if from += len(line); containsAll(line, parts) {
				found = line
				return true
			}
		}
		return !p.Running()
	})
	if found == "" {
		p.t.Fatalf("the proxy logged no line with %q (still running: %t)", parts, p.Running())
	}
	return found
}

// checkNoCrash knows a panic by its stack trace too, which is all that a
// recovered one may leave.
func checkNoCrash(t testing.TB, logs string) {
	t.Helper()
	for _, sign := range []string{"WARNING: DATA RACE", "fatal error: ", "panic: ", "panic serving", `"msg":"panic`, `"panic":`, " [running]:"} {
		if at := strings.Index(logs, sign); at >= 0 {
			t.Errorf("osbproxy raced or panicked:\n%.8000s", logs[strings.LastIndex(logs[:at], "\n")+1:])
			return
		}
	}
}
