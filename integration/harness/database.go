package harness

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"osbproxy/internal/testdb"
)

// Link is a network path to a database that a test can cut.
type Link struct {
	// URL reaches the database through the link.
	URL string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// NewLink puts a toxiproxy in front of a database on TCP.
func NewLink(t testing.TB, databaseURL string) *Link {
	t.Helper()
	u, err := url.Parse(databaseURL)
	if err != nil || u.Host == "" {
		t.Fatal("a link needs a database URL with a TCP host")
	}
	target := u.Host
	if u.Port() == "" {
		target = net.JoinHostPort(u.Hostname(), "5432")
	}
	u.Host = freeAddress(t)
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l := &Link{URL: u.String(), t: t, proxy: toxiproxy.NewProxy(server, "postgres", u.Host, target)}
	l.Restore()
	t.Cleanup(l.Cut)
	return l
}

// Cut closes every connection and refuses new ones.
func (l *Link) Cut() { l.proxy.Stop() }

// Restore accepts connections again after Cut.
func (l *Link) Restore() {
	l.t.Helper()
	if err := l.proxy.Start(); err != nil {
		l.t.Fatalf("restore the database link: %v", err)
	}
}

func freeAddress(t testing.TB) string {
	t.Helper()
	port, err := testdb.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return "127.0.0.1:" + strconv.Itoa(port)
}

// SQL runs one statement and gives its rows as text, with NULL as "".
func SQL(t testing.TB, databaseURL, statement string, args ...any) (table [][]string) {
	t.Helper()
	withConn(t, databaseURL, func(ctx context.Context, conn *pgx.Conn) (err error) {
		table, err = query(ctx, conn, statement, args...)
		return err
	})
	return table
}

// Dump gives every row of every table, one to a line. Binary columns appear as
// their bytes, so a search finds text that was stored in one unsealed.
func Dump(t testing.TB, databaseURL string) string {
	t.Helper()
	var dump strings.Builder
	withConn(t, databaseURL, func(ctx context.Context, conn *pgx.Conn) error {
		tables, err := query(ctx, conn, `
			SELECT attrelid::regclass::text, string_agg(format(
				CASE atttypid WHEN 'bytea'::regtype THEN 'encode(%I, ''escape'')' ELSE '%I' END, attname), ', ' ORDER BY attnum)
			FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
			WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped
				AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
			GROUP BY attrelid ORDER BY 1`)
		if err != nil {
			return err
		}
		for _, table := range tables {
			rows, err := query(ctx, conn, "SELECT "+table[1]+" FROM "+table[0])
			if err != nil {
				return err
			}
			for _, row := range rows {
				dump.WriteString(table[0] + ": " + unescape(strings.Join(row, " | ")) + "\n")
			}
		}
		return nil
	})
	return dump.String()
}

// unescape undoes encode(…, 'escape'), which hides all but ASCII.
func unescape(s string) string {
	var out []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if strings.HasPrefix(s[i:], `\\`) {
			i++
		} else if c == '\\' && i+4 <= len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+4], 8, 8); err == nil {
				c, i = byte(n), i+3
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// AdvanceClock moves the time by which every proxy on a migrated database judges
// leases, retries and expiry. Calls add up.
func AdvanceClock(t testing.TB, databaseURL string, d time.Duration) {
	t.Helper()
	SQL(t, databaseURL, fmt.Sprintf(`DO $do$ BEGIN
		EXECUTE format('CREATE OR REPLACE FUNCTION osbproxy_now() RETURNS timestamptz LANGUAGE sql STABLE
			AS $$ SELECT statement_timestamp() + interval %%L $$',
			extract(epoch FROM osbproxy_now() - statement_timestamp()) + %f || ' seconds');
	END $do$`, d.Seconds()))
}

func withConn(t testing.TB, databaseURL string, use func(context.Context, *pgx.Conn) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err == nil {
		defer func() { _ = conn.Close(ctx) }()
		err = use(ctx, conn)
	}
	if err != nil {
		t.Fatalf("database: %v", err)
	}
}

// query uses the simple protocol, which gives text and passes through PgBouncer.
func query(ctx context.Context, conn *pgx.Conn, statement string, args ...any) ([][]string, error) {
	rows, err := conn.Query(ctx, statement, append([]any{pgx.QueryExecModeSimpleProtocol}, args...)...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (cells []string, _ error) {
		for _, raw := range row.RawValues() {
			cells = append(cells, string(raw))
		}
		return cells, nil
	})
}
