package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"osbproxy/internal/state"
	"osbproxy/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Store {
	t.Helper()
	t.Parallel()
	keys, err := ParseKeys(NewKey())
	must(t, err)
	s, err := Open(t.Context(), testdb.New(t), keys)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func load(t *testing.T, s *Store, id string) *state.Instance {
	t.Helper()
	in, err := s.LoadInstance(t.Context(), state.Key{Broker: 1, ID: id})
	must(t, err)
	return in
}

func TestOfWritersWhoReadOneVersionExactlyOneWins(t *testing.T) {
	s := open(t)
	for round := range 3 {
		var (
			all  sync.WaitGroup
			wins atomic.Int64
		)
		rivals := make([]*state.Instance, 40)
		for i := range rivals {
			rivals[i] = load(t, s, "db")
		}
		for _, in := range rivals {
			all.Go(func() {
				entry := &state.Operation{Instance: in.Key, Kind: state.Update, Progress: state.Progress{ID: in.Clock.NewID(), State: state.Skipped}}
				if err := s.SaveInstance(t.Context(), in, state.Change{Record: entry}); err == nil {
					wins.Add(1)
				} else if !errors.Is(err, ErrConflict) {
					t.Error(err)
				}
			})
		}
		all.Wait()
		history, err := s.ListOperations(t.Context(), rivals[0].Key, "", Page{Limit: 100}, false)
		must(t, err)
		if wins.Load() != 1 || len(history) != round+1 {
			t.Fatalf("round %d: %d writers won, and the history has %d entries", round, wins.Load(), len(history))
		}
	}
}

func TestAFailingStatementTakesNoOtherOfItsBatchDown(t *testing.T) {
	s := open(t)
	var batch []*statement
	for i, sql := range []string{
		`INSERT INTO sealing_keys VALUES ('a')`, `INSERT INTO sealing_keys VALUES (NULL)`,
		`INSERT INTO sealing_keys VALUES ('b')`, `DELETE FROM sealing_keys WHERE false`,
	} {
		batch = append(batch, &statement{rank: i, sql: sql, result: changedRow})
	}
	s.writes.send(batch)
	if batch[0].err != nil || batch[1].err == nil || batch[2].err != nil || !errors.Is(batch[3].err, ErrConflict) {
		t.Errorf("errors: %v, %v, %v, %v", batch[0].err, batch[1].err, batch[2].err, batch[3].err)
	}
	var stored int
	must(t, s.pool.QueryRow(t.Context(), `SELECT count(*) FROM sealing_keys WHERE fingerprint IN ('a', 'b')`).Scan(&stored))
	if stored != 2 {
		t.Errorf("%d of the 2 good statements were committed", stored)
	}
}

func TestALockedRowHoldsUpNoOtherInstance(t *testing.T) {
	s := open(t)
	locked := load(t, s, "locked")
	must(t, s.SaveInstance(t.Context(), locked, state.Change{}))
	tx, err := s.pool.Begin(t.Context())
	must(t, err)
	_, err = tx.Exec(t.Context(), `SELECT FROM instances FOR UPDATE`)
	must(t, err)

	blocked := make(chan error)
	go func() { blocked <- s.SaveInstance(context.Background(), locked, state.Change{}) }()
	for waiting := false; !waiting; {
		must(t, s.pool.QueryRow(t.Context(), `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&waiting))
	}
	for i := range 5 {
		must(t, s.SaveInstance(t.Context(), load(t, s, fmt.Sprint("other-", i)), state.Change{}))
	}
	must(t, tx.Rollback(t.Context()))
	must(t, <-blocked)
}

func TestASealedValueOpensOnlyInItsOwnRow(t *testing.T) {
	s := open(t)
	for _, id := range []string{"mine", "theirs"} {
		in := load(t, s, id)
		in.Confirm("size", json.Number("9007199254740993"))
		must(t, s.SaveInstance(t.Context(), in, state.Change{}))
	}
	_, err := s.pool.Exec(t.Context(), `UPDATE instances SET sealed = (SELECT sealed FROM instances WHERE id = 'mine')`)
	must(t, err)
	if got := load(t, s, "mine").Applied["size"]; got != json.Number("9007199254740993") {
		t.Errorf("its own row gives %v", got)
	}
	if _, err := s.LoadInstance(t.Context(), state.Key{Broker: 1, ID: "theirs"}); err == nil || !strings.Contains(err.Error(), "damaged or moved") {
		t.Errorf("another row gives %v", err)
	}
}
