-- The alerts that have fired in each open episode, by what no mapping changes.
CREATE TABLE episode_origins (
    origin bytea NOT NULL,
    episode text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (origin, episode)
);
CREATE INDEX ON episode_origins (episode);

-- After an inhibition is written, the ledger is searched for the sources that were already firing, the newest first.
CREATE TABLE source_searches (
    tenant text COLLATE "C" NOT NULL,
    revision integer NOT NULL,
    passes integer NOT NULL DEFAULT 0,
    -- The last event that it has read.
    received_at timestamptz NOT NULL DEFAULT '9999-01-01Z',
    sequence bigint NOT NULL DEFAULT 0,
    stored_at timestamptz NOT NULL DEFAULT '9999-01-01Z',
    stream text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (tenant, revision)
);
CREATE FUNCTION search_for_sources() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO source_searches VALUES (NEW.tenant, NEW.revision) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER inhibition_written AFTER INSERT ON catalogue_items FOR EACH ROW
WHEN (NEW.section = 'inhibitions' AND NOT NEW.is_removed) EXECUTE FUNCTION search_for_sources();

-- What was in force until it was changed or lifted, for backtests.
CREATE TABLE former_preferences (
    tenant text COLLATE "C" NOT NULL,
    subject bytea NOT NULL,
    until timestamptz NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (tenant, subject, until)
);
CREATE TABLE former_suppressions (
    tenant text COLLATE "C" NOT NULL,
    endpoint bytea NOT NULL,
    channel text NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    PRIMARY KEY (tenant, endpoint, channel, until)
);
