-- Tombstones. They hold only keyed hashes, and are kept for good.
CREATE TABLE erasures (
    id text COLLATE "C" PRIMARY KEY,
    stored_at timestamptz NOT NULL,  -- in the journal, so by the same clock as the events in the stream
    tenant text COLLATE "C" NOT NULL,
    person bytea,
    inbox bytea,
    addresses bytea[] NOT NULL,
    region text
);
CREATE INDEX ON erasures (tenant, stored_at);

-- Every address that a person has been sent to. Equal entries share their space, so it stays small.
CREATE INDEX ON deliveries (owner, endpoint) WHERE tenant <> '' AND owner IS NOT NULL;
