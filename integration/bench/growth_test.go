//go:build extra

package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"osbproxy/integration/harness"
	"osbproxy/store"
)

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// timed returns the median of several runs.
func timed(runs int, f func()) time.Duration {
	took := make([]time.Duration, runs)
	for i := range took {
		began := time.Now()
		f()
		took[i] = time.Since(began)
	}
	return median(took)
}

// BenchmarkGrowthOfTheFleet compares a million instances with a thousand, in alternating rounds.
func BenchmarkGrowthOfTheFleet(b *testing.B) {
	s := newStub(b)
	var (
		proxies [2]*process
		fleets  = [2]*fleet{newFleet("db-", planUsual, 1008, 10), newFleet("db-", planUsual, 1000000, 10)}
		url     string
	)
	for i, f := range fleets {
		url = durablePostgres(b)
		proxies[i] = startProxy(b, url, map[string]*stub{"main": s})
		times(b, proxyTarget(proxies[i], "main", s), 1, f.create)
		multiply(b, url, f)
	}

	rates := alternate(b, 1, side{proxyTarget(proxies[0], "main", s), fleets[0].update}, side{proxyTarget(proxies[1], "main", s), fleets[1].update})
	small, large := 1000/rates[0], 1000/rates[1]
	fmt.Printf("\nAn update takes %.2f ms among 1,000 instances and %.2f ms among 1,000,000: %.2f times as long.\n", small, large, large/small)

	p := proxies[1]
	fmt.Printf("\n| among 1,000,000 instances | median of 5 |\n|---|---|\n")
	for _, path := range []string{
		"/api/v1/instances", "/api/v1/instances?broker=main&upstream=stub", "/api/v1/instances?plan=wide", "/api/v1/instances?drift=true",
		"/api/v1/instances?state=ready", "/api/v1/instances?state=updating", "/api/v1/instances?state=unknown",
		"/api/v1/instances?q=db-4711", "/api/v1/instances?q=db", "/api/v1/instances?q=nothing",
		"/api/v1/brokers/main/instances/db-0/operations", "/api/v1/credentials", "/api/v1/brokers/main/report",
	} {
		fmt.Printf("| `GET %s` | %s |\n", path, milliseconds(timed(5, func() { get(b, p.admin+path) })))
	}
	fmt.Printf("| the first scrape, which starts a count | %s |\n", milliseconds(timed(1, func() { get(b, p.admin+"/metrics") })))
	harness.Eventually(b, "the count of instances", func() bool {
		return strings.Contains(get(b, p.admin+"/metrics"), `osbproxy_instances{broker="main",state="ready"} 1e+06`)
	})
	fmt.Printf("| a later scrape | %s |\n", milliseconds(timed(5, func() { get(b, p.admin+"/metrics") })))

	ctx := context.Background()
	db, err := store.Connect(ctx, url)
	harness.Must(b, err)
	defer db.Close()
	fmt.Printf("| the background sweep and pruning | %s |\n", milliseconds(timed(5, func() {
		_, err := db.ClaimJobs(ctx, []int32{1}, 64, time.Second)
		harness.Must(b, err)
		_, err = db.Prune(ctx, 90*24*time.Hour)
		harness.Must(b, err)
	})))
	var starts []time.Duration
	for range 5 {
		p.stop()
		p = startProxy(b, url, map[string]*stub{"main": s})
		starts = append(starts, p.startup+timed(1, func() { get(b, p.admin+"/readyz") }))
	}
	fmt.Printf("| from exec to ready | %s |\n", milliseconds(median(starts)))
	sizes := harness.SQL(b, url, `SELECT (pg_total_relation_size('instances') / 1000000)::text, (pg_total_relation_size('operations') / (SELECT count(*) FROM operations))::text`)[0]
	fmt.Printf("\nWith indexes, an instance takes %s bytes and an operation %s.\n\n", sizes[0], sizes[1])
}

// BenchmarkGrowthOfInput compares a request and a catalog with ones ten times the size.
func BenchmarkGrowthOfInput(b *testing.B) {
	url, s := durablePostgres(b), newStub(b)
	p := startProxy(b, url, map[string]*stub{"main": s})
	proxy := proxyTarget(p, "main", s)
	// cost returns the time that f takes and the bytes that the proxy allocates, each per run.
	cost := func(runs int, f func(c *conn, n int) error) [2]float64 {
		const allocated = "go_memstats_alloc_bytes_total"
		before := p.metric(b, allocated)
		rate := run(b, proxy, 1, 0, runs, time.Minute, f)
		return [2]float64{1000 / rate, (p.metric(b, allocated) - before) / float64(runs) / 1024}
	}
	row := func(name string, small, large [2]float64) {
		fmt.Printf("| %s | %.2f → %.2f (%.1f×) | %.0f → %.0f (%.1f×) |\n", name, small[0], large[0], large[0]/small[0], small[1], large[1], large[1]/small[1])
	}
	fmt.Printf("\n| input | ms | kB allocated |\n|---|---|---|\n")

	var updates [2][2]float64
	for i, f := range []*fleet{newFleet("usual-", planUsual, 496, 10), newFleet("wide-", planWide, 496, 100)} {
		times(b, proxy, f.size, f.create)
		updates[i] = cost(2000, f.update)
	}
	row("update of 10 → 100 keys", updates[0], updates[1])

	var catalogs [2][2]float64
	for i, size := range []int{100, 1000} {
		const runs = 3
		var texts [runs]string
		for n := range texts {
			plans := make([]string, size)
			for j := range plans {
				// Each schema differs from all before it, so that none is spared compiling.
				plans[j] = planOf(fmt.Sprintf("plan-%d", j), 10, fmt.Sprint(size, n, j))
			}
			texts[n] = harness.CatalogOf(false, plans...)
		}
		catalogs[i] = cost(runs, func(c *conn, n int) error {
			s.catalog.Store(&texts[n])
			err := c.do(http.MethodGet, "/v2/catalog", "", http.StatusOK)
			// A scrape counts unusable schemas, and so waits until all are compiled.
			get(b, p.admin+"/metrics")
			return err
		})
	}
	row("new catalog of 100 → 1,000 plans: read, stored and compiled", catalogs[0], catalogs[1])
	fmt.Println()
}

// BenchmarkGrowthOfWaiting has 1,000 updates wait on one broker while another is measured.
func BenchmarkGrowthOfWaiting(b *testing.B) {
	const waiting = 1000
	url, quick, stuck := durablePostgres(b), newStub(b), newStub(b)
	p := startProxy(b, url, map[string]*stub{"quick": quick, "stuck": stuck})
	measured, blocked := proxyTarget(p, "quick", quick), proxyTarget(p, "stuck", stuck)
	f := newFleet("db-", planUsual, 2000, 10)
	times(b, measured, f.size, f.create)
	times(b, blocked, f.size, f.create)

	var alone, beside []float64
	var inUse, resident float64
	for range rounds {
		alone = append(alone, during(b, measured, 16, turns*turnLength, f.update))
		hold := make(chan struct{})
		stuck.waiting.Store(0)
		stuck.hold.Store(&hold)
		var callers errgroup.Group
		for n := range waiting {
			c, err := dial(blocked)
			harness.Must(b, err)
			callers.Go(func() error { return errors.Join(f.update(c, n), c.Close()) })
		}
		harness.Eventually(b, "all requests to reach the stub", func() bool { return stuck.waiting.Load() == waiting })
		// Background work takes a connection now and then; the lowest of a few looks is what the requests hold.
		least := float64(waiting)
		for range 5 {
			least = min(least, p.metric(b, `osbproxy_db_pool_connections{state="in_use"}`))
		}
		inUse, resident = max(inUse, least), max(resident, p.memory(b, "VmRSS"))
		beside = append(beside, during(b, measured, 16, turns*turnLength, f.update))
		close(hold)
		harness.Must(b, callers.Wait())
	}
	fmt.Printf("\nWith %d requests waiting on one broker: %.0f database connections in use, %.0f MiB resident; another broker does %.0f updates/s, against %.0f without them (%.2f).\n\n",
		waiting, inUse, resident, median(beside), median(alone), median(beside)/median(alone))
}
