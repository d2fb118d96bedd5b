package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"osbproxy/internal/state"
)

const (
	maxCombined = 64
	// combineWait is how long a statement waits for the round trip before it.
	// After that it takes a connection of its own, so one slow statement holds up few others.
	combineWait = 10 * time.Millisecond
)

// statement is one read or one conditional write about one instance.
type statement struct {
	instance state.Key
	// rank orders the statements of one instance: its own row is locked before its credentials.
	rank int
	sql  string
	args []any
	// result reads the statement's one result. It may be called again, and must then start afresh.
	result func(pgx.BatchResults) error

	err error
	// signal says true when err is set, and false when it is this statement's turn to go.
	signal chan bool
}

// combiner sends the statements of concurrent requests in one round trip, and
// so in one transaction with one flush to disk. A statement that finds nothing
// in flight goes at once. Nobody hears a result before it is committed.
type combiner struct {
	pool *pgxpool.Pool

	mu       sync.Mutex
	inFlight int
	waiting  []*statement
}

func (c *combiner) do(st *statement) error {
	c.mu.Lock()
	if c.inFlight > 0 {
		st.signal = make(chan bool, 1)
		c.waiting = append(c.waiting, st)
		c.mu.Unlock()
		if c.await(st) {
			return st.err
		}
	} else {
		c.inFlight++
	}
	// The lock is held here, and this statement has a place in flight.
	n := min(len(c.waiting), maxCombined-1)
	followers := slices.Clone(c.waiting[:n])
	c.waiting = slices.Delete(c.waiting, 0, n)
	c.mu.Unlock()

	c.send(append(followers[:n:n], st))

	c.mu.Lock()
	if len(c.waiting) > 0 && c.inFlight == 1 {
		c.waiting[0].signal <- false
		c.waiting = slices.Delete(c.waiting, 0, 1)
	} else {
		c.inFlight--
	}
	c.mu.Unlock()
	for _, follower := range followers {
		follower.signal <- true
	}
	return st.err
}

// await reports whether somebody else has sent the statement. If not, it
// returns with the lock held and a place in flight.
func (c *combiner) await(st *statement) bool {
	timer := time.NewTimer(combineWait)
	defer timer.Stop()
	var sent bool
	select {
	case sent = <-st.signal:
	case <-timer.C:
		c.mu.Lock()
		if at := slices.Index(c.waiting, st); at >= 0 {
			c.waiting = slices.Delete(c.waiting, at, at+1)
			c.inFlight++
			return false
		}
		c.mu.Unlock()
		sent = <-st.signal
	}
	if !sent {
		c.mu.Lock()
	}
	return sent
}

// send sets each statement's err. It outlives any one caller's context, since it serves several.
func (c *combiner) send(all []*statement) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	// All replicas take their locks in one order.
	slices.SortFunc(all, func(a, b *statement) int {
		return cmp.Or(cmp.Compare(a.instance.Broker, b.instance.Broker), cmp.Compare(a.instance.ID, b.instance.ID), cmp.Compare(a.rank, b.rank))
	})
	err := c.roundTrip(ctx, all)
	if err == nil {
		return
	}
	// One statement's error has rolled all back, so each gets a try of its own.
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	alone := len(all) > 1 && pgErr != nil && !connectionLost(err)
	for i, st := range all {
		if !alone {
			st.err = conflict(err)
		} else if err := c.roundTrip(ctx, all[i:i+1]); err != nil {
			st.err = conflict(err)
		}
	}
}

func (c *combiner) roundTrip(ctx context.Context, all []*statement) error {
	batch := pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, 0, len(all))}
	for _, st := range all {
		batch.Queue(st.sql, st.args...)
	}
	results := c.pool.SendBatch(ctx, &batch)
	for _, st := range all {
		st.err = st.result(results)
	}
	return results.Close()
}

// query runs one read together with those of other requests.
func (s *Store) query(ctx context.Context, sql string, args []any, result func(pgx.BatchResults) error) error {
	return s.reconnecting(ctx, func() error { return s.reads.do(&statement{sql: sql, args: args, result: result}) })
}

// write commits one conditional statement, which must change a row.
func (s *Store) write(ctx context.Context, instance state.Key, rank int, sql string, args []any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.writes.do(&statement{instance: instance, rank: rank, sql: sql, args: args, result: changedRow})
}

func changedRow(results pgx.BatchResults) error { return changed(results.Exec()) }

// Ranks of a write.
const (
	onInstance = iota
	onCredential
)
