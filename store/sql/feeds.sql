-- name: lock_feeds
-- One scheduler at a time, so that order is kept.
SELECT pg_try_advisory_xact_lock(hashtext('tocsin feeds')) FROM fresh_entries LIMIT 1;

-- name: take_fresh_entries
WITH taken AS (
    DELETE FROM fresh_entries WHERE arrival = ANY(ARRAY(SELECT arrival FROM fresh_entries ORDER BY arrival LIMIT :limit))
    RETURNING *
)
SELECT taken.tenant, taken.incident, taken.number, t.at, t.what, t.sealed, i.*
FROM taken
CROSS JOIN LATERAL (SELECT * FROM timelines WHERE (incident, number) = (taken.incident, taken.number) LIMIT 1) t
CROSS JOIN LATERAL (
    SELECT code, status, severity, kind, scope, source, opened_at FROM incidents WHERE id = taken.incident LIMIT 1
) i
ORDER BY arrival;

-- name: advance_feeds
-- Under lock_feeds.
INSERT INTO feeds
SELECT tenant, greatest(floor, (SELECT position FROM feeds WHERE tenant = added.tenant COLLATE "C")) + count
FROM unnest(:tenant::text[], :count::bigint[]) AS added (tenant, count), position_floor
ON CONFLICT (tenant) DO UPDATE SET position = excluded.position
RETURNING tenant, position, pg_notify(:channel, :prefix::text || tenant);

-- name: add_incident_changes
INSERT INTO incident_changes SELECT * FROM unnest(:rows::incident_changes[]);

-- name: feed_position
SELECT greatest(floor, (SELECT position FROM feeds WHERE tenant = :tenant)) FROM position_floor;

-- name: incident_changes_after
SELECT position, sealed FROM incident_changes WHERE tenant = :tenant AND position > :after AND position <= :up_to
ORDER BY position;

-- name: forget_incident_changes
DELETE FROM incident_changes c
USING (SELECT tenant, position FROM incident_changes WHERE added_at < :before LIMIT :limit) old
WHERE (c.tenant, c.position) = (old.tenant, old.position)
RETURNING c.position;

-- name: followed_versions
SELECT key, CASE WHEN starts_with(key, :prefix)
    THEN (SELECT position FROM feeds WHERE tenant = substr(key, length(:prefix) + 1) COLLATE "C")
    ELSE (SELECT version FROM inboxes WHERE owner = decode(key, 'hex')) END
FROM unnest(:keys::text[]) AS key;
