package chaos_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"osbproxy/integration/harness"
	"osbproxy/internal/testdb"
)

const (
	// lease is the upstream's timeout, and the 5 s that the proxy adds.
	lease = 15 * time.Second
	// lateWindow is how long the proxy expects a call without an answer to land.
	lateWindow = 10 * time.Minute
	outage     = 300 * time.Millisecond

	filtered = "updates that reached the broker without an unchanged key"
)

// cluster is three replicas, each with a link of its own to one Postgres, before one broker.
type cluster struct {
	t        *testing.T
	postgres *testdb.Postgres
	links    []*harness.Link
	replicas []*harness.Proxy
	broker   *harness.Broker
	tally    *tally
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, postgres: testdb.Own(t), broker: harness.NewBroker(t, harness.BrokerOptions{Strict: true}), tally: newTally()}
	for range 3 {
		link := harness.NewLink(t, c.postgres.URL())
		replica := harness.NewProxy(t, harness.ProxyOptions{Config: c.broker.Config("", "timeout: 10s"), DatabaseURL: link.URL})
		replica.Launch()
		c.links, c.replicas = append(c.links, link), append(c.replicas, replica)
	}
	for _, replica := range c.replicas {
		replica.WaitReady()
	}
	return c
}

// fault takes a part of the cluster away, and brings it back.
type fault struct {
	name string
	do   func(c *cluster, replica int)
}

var faults = []fault{
	{"faults: kill -9 of a replica", func(c *cluster, i int) {
		c.replicas[i].Kill()
		c.replicas[i].Start()
	}},
	{"faults: a replica's database connections cut", func(c *cluster, i int) {
		c.links[i].Cut()
		time.Sleep(outage)
		c.links[i].Restore()
	}},
	{"faults: Postgres restarted", func(c *cluster, _ int) {
		c.postgres.Stop()
		time.Sleep(outage)
		c.postgres.Start()
	}},
	{"faults: kill -9 of Postgres", func(c *cluster, _ int) {
		c.postgres.Crash()
		c.postgres.Start()
	}},
}

// inject also skips the wait for the leases that the fault has left behind.
// That ends those of calls in flight too, whose writers must then be fenced.
func (c *cluster) inject(f fault, random *rand.Rand) {
	f.do(c, random.IntN(len(c.replicas)))
	c.tally.add(f.name)
	c.advance(lease)
}

func (c *cluster) advance(d time.Duration) { harness.AdvanceClock(c.t, c.postgres.URL(), d) }

// misdeeds are what the broker does to a call instead of answering it, with their share of calls.
var misdeeds = []struct {
	name    string
	percent int
	script  harness.Script
}{
	{"broker: refused", 3, harness.Reply(400, `{"description":"refused"}`)},
	{"broker: 500 before applying", 3, harness.Reply(500, `{}`)},
	{"broker: 500 after applying", 5, harness.ApplyThenReply(500, `{}`)},
	{"broker: dropped before applying", 2, harness.Drop()},
	{"broker: dropped after applying", 4, harness.ApplyThenDrop()},
	{"broker: went asynchronous", 20, harness.GoAsync(harness.Async{})},
}

func (c *cluster) misbehave(random *rand.Rand) {
	outcomes := []harness.Outcome{harness.Succeeded, harness.Succeeded, harness.Succeeded, harness.Succeeded, harness.Failed, harness.FailedButApplied}
	c.broker.Hook(func(call harness.Call) harness.Script {
		if call.Kind == harness.Update && len(call.Parameters()) < updatableKeys {
			c.tally.add(filtered)
		}
		roll := random.IntN(100)
		for _, m := range misdeeds {
			if roll -= m.percent; roll >= 0 {
				continue
			}
			script := m.script
			if call.Kind == harness.Catalog || script.Async != nil && !call.Kind.Mutates() {
				break
			}
			if script.Async != nil {
				script = harness.GoAsync(harness.Async{Polls: 1 + random.IntN(3), Outcome: outcomes[random.IntN(len(outcomes))], TellOnce: random.IntN(4) == 0})
			}
			c.tally.add(m.name)
			return script
		}
		return harness.Script{}
	})
}

// finishOperations lets the broker end operations that nobody polls.
func (c *cluster) finishOperations(ctx context.Context) {
	for pause(ctx, time.Second) {
		c.broker.FinishAll()
	}
}
