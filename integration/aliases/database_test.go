package aliases_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"osbproxy/integration/harness"
)

func TestAfterARestoreOnlyTheOperatorRevokes(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	in, making := s.provision(t), s.provision(t)
	old := in.bind("a", reports).Want(201)
	in.bind("after-the-backup", reports).Want(201)
	making.next(harness.Bind, pending)
	making.bind("a", reports).Want(202)
	s.proxy.Stop()
	making.finish(harness.Bind, harness.Succeeded)

	harness.SQL(t, s.proxy.Options.DatabaseURL, `DELETE FROM bindings WHERE id = 'after-the-backup'`)
	if result := harness.Run(t, s.proxy.Env(), "restored"); result.Code != 0 {
		t.Fatalf("restored: %+v", result)
	}
	s.proxy.Start()

	harness.Equal(t, "the old binding's secret", in.get("a").Want(200).Secret(), old.Secret())
	making.wantLive(making.get("a").Want(200).Secret())
	fresh := in.bind("b", reports).Want(201).Secret()
	in.unbind("a").Want(200)
	in.wantCredentials("retired:0 live:1")
	in.wantLive(old.Secret(), fresh)
	in.unbind("after-the-backup").Want(410)
	in.admin(http.MethodDelete, credentialPath(keyID(old)), "", 204)
	in.unbind("b").Want(200)
	in.wantLive()
}

func TestPostgresRefusesIllegalStates(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.BrokerOptions{})
	in := s.provision(t)
	in.bind("a", reports).Want(201)
	in.bind("b", reports).Want(201)
	conn, err := pgx.Connect(t.Context(), s.proxy.Options.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context()) //nolint:errcheck // nothing is left to commit

	const twin = `INSERT INTO credentials (broker_id, instance_id, id, version, life, state, name, scope, slot, own, pinned, sealed)
		SELECT broker_id, instance_id, 'twin', version, life, state, name, scope, slot, own, pinned, sealed FROM credentials`
	const orphan = `DELETE FROM bindings; UPDATE credentials SET state = 'orphaned', due_at = now(); `
	// The statements of one entry are one transaction, so a refusal undoes them all.
	for statements, constraint := range map[string]string{
		twin:                                    "credentials_one_per_name",
		`UPDATE credentials SET state = 'lost'`: "credentials_state",
		`UPDATE credentials SET state = 'revoking'`:                                       "credentials_outlive_bindings",
		`UPDATE credentials SET state = 'orphaned', due_at = now()`:                       "credentials_outlive_bindings",
		`UPDATE credentials SET state = 'creating', due_at = now()`:                       "credentials_step",
		`UPDATE credentials SET state = 'retired'; UPDATE credentials SET state = 'live'`: "credentials_step",
		orphan + `UPDATE credentials SET state = 'live'`:                                  "credentials_step",
		orphan + `UPDATE credentials SET due_at = NULL`:                                   "credentials_never_forgotten",
		`DELETE FROM credentials`:                                                         "bindings_credential",
		`UPDATE bindings SET credential_id = 'unknown'`:                                   "bindings_credential",
		`DELETE FROM instances`:                                                           "credentials_instance",
	} {
		_, err := conn.Exec(t.Context(), statements, pgx.QueryExecModeSimpleProtocol)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.ConstraintName != constraint {
			t.Fatalf("%s: got %v, want a refusal by %s", statements, err, constraint)
		}
	}
	in.wantCredentials("live:2")
}
