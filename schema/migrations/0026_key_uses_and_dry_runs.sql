-- What a key's state and a thread are still needed for, so that retention spares no others.
ALTER TABLE events ADD COLUMN key bytea;  -- as in `keys`. Only a sweep reads it, so it has no index.
ALTER TABLE keys ADD COLUMN incidents text[];  -- that its record names
ALTER TABLE threads RENAME COLUMN started_at TO received_at;  -- these two name the latest delivery in it
ALTER TABLE threads ADD COLUMN delivery_id bytea;

-- The events that a replay would have entered in the ledger, were it not a dry run.
CREATE TABLE unentered_events (
    replay text COLLATE "C" NOT NULL,
    event_id text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    tenant text NOT NULL,
    stream text NOT NULL,
    sequence bigint NOT NULL,
    happened_at timestamptz NOT NULL,
    status text COLLATE "C" NOT NULL,
    key bytea,  -- if it acknowledges or resolves one
    scope text,
    withdrawn_id text COLLATE "C",  -- these three if it takes another back
    withdrawn_kind text,
    reason text,
    PRIMARY KEY (replay, event_id, kind)
);
CREATE INDEX ON unentered_events (replay, key, status, happened_at, sequence) WHERE key IS NOT NULL;
CREATE INDEX ON unentered_events (replay, withdrawn_id) WHERE withdrawn_id IS NOT NULL;
