-- name: lock_incidents
SELECT id, tenant, sealed FROM incidents WHERE id = ANY(:ids::text[]) ORDER BY id FOR NO KEY UPDATE;

-- name: read_incidents
SELECT id, tenant, sealed FROM incidents WHERE id = ANY(:ids::text[]);

-- name: keep_incidents
INSERT INTO incidents SELECT * FROM unnest(:rows::incidents[])
ON CONFLICT (id) DO UPDATE SET (status, severity, kind, changed_at, pages_from, told_from, sealed, lead_id, lead_received_at) = (
    excluded.status, excluded.severity, excluded.kind, excluded.changed_at, excluded.pages_from, excluded.told_from,
    excluded.sealed, excluded.lead_id, excluded.lead_received_at
);

-- name: add_timeline
INSERT INTO timelines SELECT * FROM unnest(:rows::timelines[]);

-- name: lock_unsent_notices
-- Otherwise one could be claimed after it was taken for unsent, and its reader would never hear of the resolve.
SELECT FROM deliveries WHERE incident = ANY(:ids::text[]) AND status < 'sent'
ORDER BY received_at, id FOR UPDATE;

-- name: notices_of_incidents
SELECT DISTINCT ON (incident, channel, endpoint, provider, fate)
    incident, incident_serial, fate, channel, rule, tenant, id, sealed, reason,
    CASE WHEN status = 'digested' AND fate = 'told' THEN handling END
FROM (
    SELECT d.*, CASE
        WHEN d.status IN ('sending', 'sent', 'unknown') THEN 'told'
        WHEN d.status = 'digested' THEN CASE
            WHEN EXISTS (SELECT FROM gathered WHERE delivery_id = d.id) THEN 'waiting' ELSE 'told'
        END
        WHEN d.status <> 'failed' AND EXISTS (
            SELECT FROM attempts
            WHERE (received_at, delivery_id) = (d.received_at, d.id) AND result IN ('accepted', 'unknown_after_write')
        ) THEN 'told'
        WHEN d.status < 'sent' OR d.reason = 'shadow' THEN 'waiting'
        ELSE 'lost'
    END AS fate
    FROM unnest(:id::text[], :since::integer[]) AS asked (id, since)
    CROSS JOIN LATERAL (SELECT * FROM deliveries WHERE incident = asked.id AND incident_serial >= asked.since OFFSET 0) d
) judged
ORDER BY incident, channel, endpoint, provider, fate, status = 'digested', incident_serial DESC;

-- name: deliveries_to_call_off
SELECT asked.number, d.received_at, d.id
FROM unnest(:incident::text[], :before::integer[], :pages_only::boolean[])
    WITH ORDINALITY AS asked (incident, before, pages_only, number)
CROSS JOIN LATERAL (
    SELECT received_at, id FROM deliveries
    WHERE incident = asked.incident AND incident_serial < asked.before AND (lane = 'page' OR NOT asked.pages_only)
        AND (status < 'sent' OR status = 'digested')
    OFFSET 0
) d;

-- name: doubt_keys
INSERT INTO doubted_keys SELECT key, :tenant, :now
FROM (SELECT unnest(:keys::bytea[]) UNION SELECT key FROM members WHERE incident = :incident) AS doubted (key) ORDER BY 1
ON CONFLICT DO NOTHING;

-- name: take_doubted_keys
DELETE FROM doubted_keys WHERE key = ANY(ARRAY(
    SELECT key FROM doubted_keys WHERE key = ANY(:keys::bytea[]) FOR UPDATE SKIP LOCKED
))
RETURNING key;

-- name: forget_doubted_keys
DELETE FROM doubted_keys WHERE key = ANY(ARRAY(
    SELECT key FROM doubted_keys WHERE since < :before LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING key;
