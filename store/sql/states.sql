-- name: lock_tenants
SELECT CASE WHEN alone THEN pg_advisory_xact_lock(hashtext('tocsin tenants'), slot)
    ELSE pg_advisory_xact_lock_shared(hashtext('tocsin tenants'), slot) END
FROM unnest(:slot::integer[], :alone::boolean[]) AS asked (slot, alone);

-- name: lock_keys
-- Routers that have events of one key decide them one after the other.
INSERT INTO keys SELECT *, :now FROM unnest(:key::bytea[], :tenant::text[]) ORDER BY 1
ON CONFLICT (key) DO UPDATE SET seen_at = excluded.seen_at
RETURNING key, sealed;

-- name: read_keys
SELECT key, sealed FROM keys WHERE key = ANY(:key::bytea[]);

-- name: remember_keys
INSERT INTO keys SELECT * FROM unnest(:rows::keys[])
ON CONFLICT (key) DO UPDATE SET sealed = excluded.sealed, incidents = excluded.incidents;

-- name: withdrawals_of
SELECT tenant, event_id, kind, by_kind, by_id, scope, reason FROM withdrawals
WHERE event_id = ANY(:event_ids::text[]) AND tenant || '' = ANY(:tenants::text[])
UNION ALL
SELECT asked.tenant, NULL, NULL, NULL, NULL, NULL, NULL FROM unnest(:tenants::text[]) AS asked (tenant)
CROSS JOIN LATERAL (SELECT FROM erasures WHERE tenant = asked.tenant AND stored_at >= :oldest LIMIT 1) erased;

-- name: namesakes
-- One scan for each time of arrival, however many events share it.
WITH known AS MATERIALIZED (
    SELECT received_at, array_agg(event_id) AS ids FROM event_identities
    WHERE event_id = ANY(:event_ids::text[]) AND tenant || '' = ANY(:tenants::text[]) GROUP BY received_at
)
SELECT e.* FROM known CROSS JOIN LATERAL (
    SELECT tenant, event_id, kind, scope, received_at FROM events
    WHERE received_at = known.received_at AND event_id = ANY(known.ids) AND outcome NOT IN ('duplicate', 'conflict') OFFSET 0
) e;
