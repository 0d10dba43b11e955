-- The feeds' positions and the inboxes' versions go on from here. A recovery lifts it above all that were given out.
CREATE TABLE position_floor (floor bigint NOT NULL);
INSERT INTO position_floor VALUES (0);

-- Deliveries of a lost retry or replay whose events were lost with it. They wait for a replay to enter those again.
CREATE TABLE awaited_resends (
    entry text COLLATE "C" NOT NULL REFERENCES journal ON DELETE CASCADE,
    tenant text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    event_id text COLLATE "C" NOT NULL,
    resend text NOT NULL  -- JSON
);
CREATE INDEX ON awaited_resends (event_id, tenant, kind);
CREATE INDEX ON awaited_resends (entry);
