// Package state holds what we know of instances, operations and credentials,
// and the pure rules by which the outcome of a call changes it. Its JSON tags
// are the stored format: add fields, and never rename one.
package state

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// Clock is the database's clock, carried forward from the moment it was read.
// All replicas measure leases on it, so their own clocks need not agree.
type Clock struct {
	db, local time.Time
}

// NewClock starts a clock at a time just read from the database.
func NewClock(db time.Time) Clock { return Clock{db.UTC(), time.Now()} }

// Now returns the database's present time.
func (c Clock) Now() time.Time { return c.db.Add(time.Since(c.local)).Truncate(time.Microsecond) }

// NewID returns a unique ID. IDs sort by the time at which they were made.
func (c Clock) NewID() uuid.UUID {
	id := FirstID(c.Now())
	_, _ = rand.Read(id[8:]) // documented never to fail
	return id
}

// FirstID returns the lowest ID that can be made at t.
func FirstID(t time.Time) uuid.UUID {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], uint64(max(t.UnixMicro(), 0)))
	return id
}

// TimeOf returns when an ID was made.
func TimeOf(id uuid.UUID) time.Time {
	return time.UnixMicro(int64(binary.BigEndian.Uint64(id[:8]))).UTC()
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
