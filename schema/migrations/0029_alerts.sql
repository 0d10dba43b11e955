-- The alerts that have fired in each open episode, by what no mapping changes.
CREATE TABLE episode_origins (
    origin bytea NOT NULL,
    episode text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (origin, episode)
);
CREATE INDEX ON episode_origins (episode);
