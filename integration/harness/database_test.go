package harness

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"osbproxy/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func TestDumpShowsTextStoredAsBytes(t *testing.T) {
	url := testdb.New(t)
	SQL(t, url, `CREATE TABLE "Odd name" AS SELECT 7 AS n, convert_to('gehéim\1', 'UTF8') AS sealed`)
	if dump := Dump(t, url); !strings.Contains(dump, `7 | gehéim\1`) {
		t.Errorf("dump: %s", dump)
	}
}

func TestClockAdvancesAddUp(t *testing.T) {
	url := testdb.New(t)
	SQL(t, url, `CREATE FUNCTION osbproxy_now() RETURNS timestamptz LANGUAGE sql STABLE AS $$ SELECT statement_timestamp() $$`)
	AdvanceClock(t, url, 48*time.Hour)
	AdvanceClock(t, url, 1500*time.Millisecond)
	SameJSON(t, SQL(t, url, `SELECT extract(epoch FROM osbproxy_now() - statement_timestamp())::float8`), `[["172801.5"]]`)
}

func TestCutLinkEndsConnectionsUntilRestored(t *testing.T) {
	link := NewLink(t, testdb.New(t))
	conn, err := pgx.Connect(t.Context(), link.URL)
	if err != nil {
		t.Fatal(err)
	}
	link.Cut()
	if conn.Ping(t.Context()) == nil {
		t.Error("the connection outlived the cut")
	}
	link.Restore()
	SameJSON(t, SQL(t, link.URL, "SELECT $1::int", 1), `[["1"]]`)
}
