-- The feeds' positions and the inboxes' versions go on from here. A recovery lifts it above all that were given out.
CREATE TABLE position_floor (floor bigint NOT NULL);
INSERT INTO position_floor VALUES (0);
