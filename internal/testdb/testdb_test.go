package testdb

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func mustExecute(t *testing.T, url, statement string) {
	t.Helper()
	if err := execute(url, statement); err != nil {
		t.Fatal(err)
	}
}

func TestEachDatabaseIsEmptyAndIsDroppedAfterItsTest(t *testing.T) {
	urls := make([]string, 3)
	t.Run("group", func(t *testing.T) {
		for i := range urls {
			t.Run("parallel", func(t *testing.T) {
				t.Parallel()
				urls[i] = New(t)
				mustExecute(t, urls[i], "CREATE TABLE only_here (n int)")
			})
		}
	})
	for _, url := range urls {
		config, err := pgconn.ParseConfig(url)
		if err != nil {
			t.Fatal(err)
		}
		var refusal *pgconn.PgError
		if err := execute(mustShared(t).admin, "DROP DATABASE "+config.Database); !errors.As(err, &refusal) || refusal.Code != "3D000" {
			t.Errorf("dropping it again gave %v, want an unknown database", err)
		}
	}
}

func TestOwnServerKeepsItsURLAndDataThroughStopAndCrash(t *testing.T) {
	pg := Own(t)
	url := pg.URL()
	mustExecute(t, url, "CREATE TABLE kept (n int)")
	for _, end := range []func(){pg.Crash, pg.Stop} {
		end()
		if execute(url, "SELECT 1") == nil {
			t.Fatal("the server still answers")
		}
		pg.Start()
		mustExecute(t, url, "SELECT FROM kept")
	}
}

func TestDockerCountsOnlyWhenItAnswers(t *testing.T) {
	docker := func(status int) (*httptest.Server, []string) {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(s.Close)
		return s, []string{"tcp://" + s.Listener.Addr().(*net.TCPAddr).String()}
	}
	if _, hosts := docker(http.StatusInternalServerError); dockerAnswers(t.Context(), hosts) {
		t.Error("a failing daemon counts")
	}
	s, hosts := docker(http.StatusOK)
	if !dockerAnswers(t.Context(), hosts) {
		t.Error("a working daemon does not count")
	}
	if s.Close(); dockerAnswers(t.Context(), hosts) {
		t.Error("a stopped daemon counts")
	}
}
