-- What must outlive a restore. A row is written with its cause, and a job copies it to the journal in NATS.
CREATE TABLE journal (
    name text COLLATE "C" PRIMARY KEY,
    shelf text NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    at timestamptz NOT NULL,  -- it only goes forward, so it also tells which of two versions is the later
    people bytea[] NOT NULL,
    change bytea NOT NULL,  -- encrypted under the hash key, which outlives a rotation as the copy in NATS must
    sequence bigint,  -- in NATS, once it is there
    is_owed boolean NOT NULL DEFAULT false,  -- it came from NATS, and has yet to be done again
    number bigserial  -- the order in which they are copied
);
CREATE INDEX ON journal (number) WHERE sequence IS NULL;
CREATE INDEX ON journal (shelf, sequence) WHERE sequence IS NOT NULL;
CREATE INDEX ON journal (at) WHERE is_owed;
CREATE INDEX ON journal (tenant) WHERE people <> '{}';

-- How far the journal in NATS has been read. A restore takes this back along with the rest.
CREATE TABLE journal_place (created_at timestamptz, read_up_to bigint NOT NULL);
INSERT INTO journal_place VALUES (NULL, 0);
