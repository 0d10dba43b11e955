-- Who is firing in an incident that is a group, each with what a silence or an inhibition picks it by.
CREATE TABLE members (
    incident text COLLATE "C" NOT NULL,
    key bytea NOT NULL,  -- as in `keys`
    tenant text COLLATE "C" NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (incident, key)
);
