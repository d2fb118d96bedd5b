// Package chaos_test runs three replicas through kills, database restarts, cut
// connections and a faulty broker, and then checks that nothing was lost.
package chaos_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"osbproxy/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// size bounds a run. It ends after so many successful operations, and fails if they take longer than limit.
type size struct {
	instances, workers, operations, faults int
	limit                                  time.Duration
}

func chosenSize(t *testing.T) size {
	switch mode := os.Getenv("OSBPROXY_CHAOS"); mode {
	case "full":
		return size{instances: 200, workers: 24, operations: 10_000, faults: 40, limit: 10 * time.Minute}
	case "":
	default:
		t.Fatalf("OSBPROXY_CHAOS is %q: set it to full, or leave it unset for a short run", mode)
	}
	return size{instances: 20, workers: 8, operations: 600, faults: len(faults), limit: 3 * time.Minute}
}

func TestNothingIsLostOrLeakedUnderFaults(t *testing.T) {
	t.Parallel()
	size := chosenSize(t)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("OSBPROXY_CHAOS_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal("OSBPROXY_CHAOS_SEED must be a whole number")
	}
	c := startCluster(t)
	p := newPlatform(t, c, size.instances)
	began := time.Now()

	c.misbehave(rand.New(rand.NewPCG(seed, 0)))
	ctx, stop := context.WithTimeout(t.Context(), size.limit)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { c.finishOperations(ctx) })
	for i := range size.workers {
		w := worker{p, rand.New(rand.NewPCG(seed, uint64(i)+2))}
		running.Go(func() { w.work(ctx) })
	}

	random := rand.New(rand.NewPCG(seed, 1))
	var order []int
	for i := range size.faults + 1 {
		for p.tally.get(succeeded) < size.operations*(i+1)/(size.faults+1) {
			if !pause(ctx, 10*time.Millisecond) {
				t.Fatalf("only %d of %d operations succeeded in %v:\n%v", p.tally.get(succeeded), size.operations, size.limit, p.tally)
			}
		}
		if i == size.faults {
			break
		}
		if len(order) == 0 {
			order = random.Perm(len(faults))
		}
		c.inject(faults[order[0]], random)
		order = order[1:]
	}
	stop()
	running.Wait()
	t.Logf("seed %d, %d instances, %v under faults:\n%v%v", seed, size.instances, time.Since(began).Round(time.Second), p.tally, c.tally)
	checkRunWasHard(t, p, c)

	c.broker.Hook(nil)
	w := worker{p, random}
	w.checkUpdates()
	w.checkCredentials()
}

// checkRunWasHard keeps a run that exercised little from passing.
func checkRunWasHard(t *testing.T, p *platform, c *cluster) {
	for _, name := range []string{updates, planChanges, polls, binds, shared, unbinds, rotations, unanswered, unavailable} {
		if p.tally.get(name) == 0 {
			t.Errorf("the run had no %s", name)
		}
	}
	for _, f := range faults {
		if c.tally.get(f.name) == 0 {
			t.Errorf("the run had no %s", f.name)
		}
	}
	for _, m := range misdeeds {
		if c.tally.get(m.name) == 0 {
			t.Errorf("the run had no %s", m.name)
		}
	}
	if c.tally.get(filtered) == 0 {
		t.Error("the proxy never left an unchanged key out, so no change could have been lost")
	}
}

// pause reports whether the whole time passed.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
