-- name: keep_members
-- Those that have left are written empty, and then deleted by their place: a join may be planned to read the whole table.
WITH kept AS (
    INSERT INTO members SELECT * FROM unnest(:rows::members[])
    ON CONFLICT (incident, key) DO UPDATE SET sealed = excluded.sealed
    RETURNING ctid AS place, sealed
)
SELECT place::text FROM kept WHERE sealed = '';

-- name: drop_members
DELETE FROM members WHERE ctid = ANY(:places::text[]::tid[]);

-- name: next_members
SELECT part.* FROM unnest(:incident::text[], :after::bytea[]) AS asked (incident, after)
CROSS JOIN LATERAL (
    SELECT * FROM members WHERE incident = asked.incident AND key > asked.after ORDER BY key LIMIT :limit
) part
ORDER BY incident, key;

-- name: forget_members
DELETE FROM members WHERE incident = ANY(:ids::text[]);
