-- +goose Up

-- Every lease, retry and expiry is measured on this one clock.
CREATE FUNCTION osbproxy_now() RETURNS timestamptz LANGUAGE sql STABLE AS 'SELECT statement_timestamp()';

-- Fingerprints of the keys that rows may be sealed with.
CREATE TABLE sealing_keys (fingerprint bytea PRIMARY KEY);

-- Other tables refer to brokers and upstreams by number, so a rename changes
-- one row and replicas that still run the old configuration keep working.
CREATE TABLE brokers (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text NOT NULL CONSTRAINT brokers_name_unique UNIQUE,
    path    text NOT NULL,
    catalog bytea -- the last good union
);

CREATE TABLE upstreams (
    id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    broker_id integer NOT NULL REFERENCES brokers,
    name      text NOT NULL,
    CONSTRAINT upstreams_name_unique UNIQUE (broker_id, name)
);

CREATE TABLE catalogs (
    upstream_id integer PRIMARY KEY REFERENCES upstreams,
    body        bytea NOT NULL,
    api_version text NOT NULL,
    fetched_at  timestamptz NOT NULL
);

-- Every plan that an upstream has ever listed, as last seen.
CREATE TABLE plans (
    upstream_id integer NOT NULL REFERENCES upstreams,
    digest      bytea NOT NULL, -- of the service and plan IDs
    body        bytea NOT NULL,
    PRIMARY KEY (upstream_id, digest)
);

-- What reading updates back has shown of a plan.
CREATE TABLE read_backs (
    upstream_id  integer NOT NULL REFERENCES upstreams,
    plan_id      text NOT NULL,
    passed       integer NOT NULL,
    resets_under text NOT NULL, -- the send policy under which keys vanished, or ''
    since        timestamptz NOT NULL,
    PRIMARY KEY (upstream_id, plan_id)
);

-- The two tables that every request writes use enums where the others use
-- CHECK constraints, which Postgres plans anew for each statement.
CREATE TYPE instance_state AS ENUM ('provisioning', 'ready', 'updating', 'deprovisioning', 'unknown', 'gone');
CREATE TYPE operation_kind AS ENUM ('provision', 'update', 'deprovision', 'bind', 'unbind');
CREATE TYPE operation_state AS ENUM ('sending', 'pending', 'succeeded', 'failed', 'refused', 'uncertain', 'skipped');

-- An ordinary update changes no indexed column, so it stays on its page.
CREATE TABLE instances (
    broker_id   integer NOT NULL,
    id          text COLLATE "C" NOT NULL,
    version     bigint NOT NULL,
    life        uuid NOT NULL, -- sorts by the time of creation
    upstream_id integer NOT NULL,
    placed      boolean NOT NULL,
    state       instance_state NOT NULL,
    lapsed      instance_state, -- the state again, if it is unknown or gone
    drift       boolean NOT NULL,
    restored    boolean NOT NULL DEFAULT false, -- the sealed part comes from a backup
    service_id  text NOT NULL,
    plan_id     text COLLATE "C" NOT NULL,
    name        text COLLATE "C",
    updated_at  timestamptz NOT NULL,
    sealed      bytea NOT NULL,
    PRIMARY KEY (broker_id, id)
) WITH (fillfactor = 70);
-- Ciphertext doesn't compress.
ALTER TABLE instances ALTER COLUMN sealed SET STORAGE EXTERNAL;

CREATE INDEX instances_newest ON instances (life);
-- The predicate holds for every row. It keeps the planner from taking this
-- index for a look-up by key while the table has no statistics yet.
CREATE INDEX instances_by_broker ON instances (broker_id, life) WHERE life IS NOT NULL;
CREATE INDEX instances_by_upstream ON instances (upstream_id, life);
CREATE INDEX instances_by_plan ON instances (plan_id, life);
CREATE INDEX instances_by_name ON instances (name) WHERE name IS NOT NULL;
CREATE INDEX instances_lapsed ON instances (lapsed, life) WHERE lapsed IS NOT NULL;
CREATE INDEX instances_with_drift ON instances (life) WHERE drift;

CREATE TABLE operations (
    id              uuid PRIMARY KEY, -- sorts by the time of creation
    broker_id       integer NOT NULL,
    instance_id     text COLLATE "C" NOT NULL,
    kind            operation_kind NOT NULL,
    state           operation_state NOT NULL,
    upstream_status integer NOT NULL,
    reason          text NOT NULL,
    plan_id         text NOT NULL,
    binding_id      text NOT NULL,
    credential_id   text NOT NULL,
    due_at          timestamptz,
    ended_at        timestamptz,
    facts           text NOT NULL, -- JSON, without values
    sealed          bytea
);
ALTER TABLE operations ALTER COLUMN sealed SET STORAGE EXTERNAL;

CREATE INDEX operations_by_instance ON operations (broker_id, instance_id, id);
CREATE INDEX operations_due ON operations (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE credentials (
    broker_id   integer NOT NULL,
    instance_id text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    version     bigint NOT NULL,
    life        uuid NOT NULL,
    state       text NOT NULL,
    name        text COLLATE "C" NOT NULL,
    scope       text NOT NULL,
    slot        bytea NOT NULL, -- digest by which binds find it
    own         boolean NOT NULL,
    pinned      boolean NOT NULL,
    due_at      timestamptz,
    sealed      bytea NOT NULL,
    PRIMARY KEY (broker_id, instance_id, id),
    CONSTRAINT credentials_instance FOREIGN KEY (broker_id, instance_id) REFERENCES instances,
    CONSTRAINT credentials_state CHECK (state IN ('creating', 'live', 'retired', 'revoking', 'orphaned')),
    CONSTRAINT credentials_never_forgotten CHECK (state NOT IN ('creating', 'orphaned') OR due_at IS NOT NULL)
);

CREATE UNIQUE INDEX credentials_one_per_name ON credentials (slot) WHERE own AND state IN ('creating', 'live');
CREATE INDEX credentials_by_slot ON credentials (slot) WHERE state IN ('creating', 'live');
CREATE INDEX credentials_newest ON credentials (life);
CREATE INDEX credentials_due ON credentials (due_at) WHERE due_at IS NOT NULL;

-- A binding without a credential has ended, and waits for its platform to ask how.
CREATE TABLE bindings (
    broker_id     integer NOT NULL,
    instance_id   text COLLATE "C" NOT NULL,
    id            text COLLATE "C" NOT NULL,
    life          uuid NOT NULL,
    credential_id text COLLATE "C",
    digest        bytea,
    ended_at      timestamptz,
    sealed        bytea,
    PRIMARY KEY (broker_id, instance_id, id),
    CONSTRAINT bindings_credential FOREIGN KEY (broker_id, instance_id, credential_id) REFERENCES credentials
);

CREATE INDEX bindings_by_credential ON bindings (credential_id, broker_id, instance_id) WHERE credential_id IS NOT NULL;
CREATE INDEX bindings_ended ON bindings (ended_at) WHERE ended_at IS NOT NULL;

-- +goose StatementBegin
CREATE FUNCTION check_credential_step() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NEW.state = 'creating'
        OR (OLD.state = 'retired' AND NEW.state = 'live')
        OR (OLD.state = 'orphaned' AND NOT NEW.pinned) THEN
        RAISE check_violation USING CONSTRAINT = 'credentials_step',
            MESSAGE = format('a credential cannot go from %s to %s', OLD.state, NEW.state);
    END IF;
    -- While it is revoked, a credential keeps the one binding that asked for that.
    IF NEW.state IN ('revoking', 'orphaned') AND EXISTS (
        SELECT FROM bindings
        WHERE broker_id = NEW.broker_id AND instance_id = NEW.instance_id AND credential_id = NEW.id
        OFFSET (NEW.state = 'revoking')::integer
    ) THEN
        RAISE check_violation USING CONSTRAINT = 'credentials_outlive_bindings',
            MESSAGE = 'a credential cannot be revoked under a binding that uses it';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd

CREATE TRIGGER credentials_step BEFORE UPDATE ON credentials
    FOR EACH ROW WHEN (OLD.state <> NEW.state) EXECUTE FUNCTION check_credential_step();
