//go:build extra

package bench

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

// A round gives each side several short turns, so that a machine whose speed drifts slows all sides alike.
const (
	rounds     = 3
	turns      = 10
	turnLength = 200 * time.Millisecond
)

// side is one of the things compared.
type side struct {
	target
	do work
}

// alternate returns each side's rate: the median of its rounds.
func alternate(b *testing.B, connections int, sides ...side) []float64 {
	rates := make([][rounds]float64, len(sides))
	for turn := range rounds * turns {
		for i, s := range sides {
			rates[i][turn/turns] += during(b, s.target, connections, turnLength, s.do) / turns
		}
	}
	medians := make([]float64, len(sides))
	for i := range sides {
		medians[i] = median(rates[i][:])
	}
	return medians
}

// durablePostgres starts a Postgres of the benchmark's own, and makes sure that its commits are real.
func durablePostgres(b *testing.B) string {
	b.Helper()
	url := testdb.Own(b).URL()
	settings := harness.SQL(b, url, `SELECT current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit')`)[0]
	if settings[1] != "on" || settings[2] != "on" {
		b.Fatalf("commits are not durable: fsync and synchronous_commit are %v", settings[1:])
	}
	fmt.Printf("\n%d cores, %s, Postgres %s with fsync on\n", runtime.NumCPU(), runtime.Version(), settings[0])
	return url
}

func proxyTarget(p *process, name string, s *stub) target {
	return target{name: "osbproxy", url: p.url + "/" + name, stub: s, filters: true}
}

// BenchmarkAgainstFloor alternates the stub, the floor and the proxy under the
// same requests. BENCH_ONLY selects the works whose name holds that text.
func BenchmarkAgainstFloor(b *testing.B) {
	url, s := durablePostgres(b), newStub(b)
	p := startProxy(b, url, map[string]*stub{"main": s})
	proxy := proxyTarget(p, "main", s)
	targets := []target{{name: "direct", url: s.url, stub: s}, {name: "floor", url: startFloor(b, url, s).url, stub: s}, proxy}

	usual, huge, slow := newFleet("usual-", planUsual, 2000, 10), newFleet("huge-", planHuge, 2000, 10), newFleet("slow-", planUsual, 64, 10)
	times(b, proxy, usual.size, usual.create)
	fmt.Printf("\n| work | connections | direct /s | floor /s | osbproxy /s | share of the floor | target |\n|---|---|---|---|---|---|---|\n")
	for _, w := range []struct {
		name    string
		prepare func()
		do      work
		goal    float64
	}{
		{"update", func() {}, usual.update, 0.6},
		{"provision", func() {}, usual.provision, 0.6},
		{"bind that joins", func() { times(b, proxy, usual.size, usual.bind) }, func(c *conn, n int) error {
			before := s.binds.Load()
			if err := usual.bind(c, n); err != nil || !c.filters || s.binds.Load() == before {
				return err
			}
			return errors.New("a bind that should have joined reached the stub")
		}, 1},
		{"update, 64 kB schema", func() { times(b, proxy, huge.size, huge.create) }, huge.update, 0.4},
		// Last, since the proxy goes on following these operations.
		{"last_operation", func() { times(b, proxy, slow.size, slow.begin) }, slow.poll, 1},
	} {
		if !strings.Contains(w.name, os.Getenv("BENCH_ONLY")) {
			continue
		}
		w.prepare()
		for _, t := range targets {
			times(b, t, usual.size, w.do)
		}
		for _, connections := range []int{1, 16} {
			var sides []side
			for _, t := range targets {
				sides = append(sides, side{t, w.do})
			}
			rates := alternate(b, connections, sides...)
			share, verdict := rates[2]/rates[1], "met"
			if share < w.goal {
				verdict = "missed"
			}
			fmt.Printf("| %s | %d | %.0f | %.0f | %.0f | %.2f | %.1f, %s |\n", w.name, connections, rates[0], rates[1], rates[2], share, w.goal, verdict)
		}
	}
	fmt.Printf("\nPeak resident memory of osbproxy: %.0f MiB\n\n", p.memory(b, "VmHWM"))
}

// BenchmarkSoak shows resident memory over five minutes of updates at 16 connections.
func BenchmarkSoak(b *testing.B) {
	url, s := durablePostgres(b), newStub(b)
	p := startProxy(b, url, map[string]*stub{"main": s})
	proxy, usual := proxyTarget(p, "main", s), newFleet("usual-", planUsual, 20000, 10)
	times(b, proxy, usual.size, usual.create)
	fmt.Printf("\n| after | updates /s | resident MiB |\n|---|---|---|\n")
	for minute := 1; minute <= 5; minute++ {
		rate := during(b, proxy, 16, time.Minute, usual.update)
		fmt.Printf("| %d min | %.0f | %.1f |\n", minute, rate, p.memory(b, "VmRSS"))
	}
	fmt.Printf("\nPeak: %.1f MiB\n\n", p.memory(b, "VmHWM"))
}
