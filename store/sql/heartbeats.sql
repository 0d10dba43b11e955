-- name: advance_heartbeats_revision
-- Whether any heartbeat can have changed since the last one. A tenant comes and goes with its settings.
UPDATE heartbeats_revision new SET revision = :revision FROM heartbeats_revision old WHERE new.revision < :revision
RETURNING (SELECT bool_or(section IN ('heartbeats', 'settings')) FROM catalogue_items WHERE revision > old.revision);

-- name: lock_heartbeats
-- In the order in which check-ins lock them.
SELECT count(*) FROM (SELECT FROM heartbeats ORDER BY tenant, name FOR UPDATE) locked;

-- name: follow_heartbeats
-- Given all that the catalogue has, makes the new, the changed and the removed ones due.
WITH asked AS (
    SELECT tenant COLLATE "C", name COLLATE "C", terms
    FROM unnest(:tenant::text[], :name::text[], :terms::text[]) AS asked (tenant, name, terms)
),
removed AS (
    UPDATE heartbeats h SET due_at = :now, terms = NULL
    FROM (SELECT tenant, name FROM heartbeats EXCEPT SELECT tenant, name FROM asked) gone
    WHERE (h.tenant, h.name) = (gone.tenant, gone.name)
)
INSERT INTO heartbeats AS old (tenant, name, watched_since, due_at, terms)
SELECT tenant, name, :now, :now, terms FROM asked ORDER BY tenant, name
ON CONFLICT (tenant, name) DO UPDATE SET due_at = :now, terms = excluded.terms
WHERE old.terms IS DISTINCT FROM excluded.terms;

-- name: check_in
-- NATS's clock may be ahead of ours.
INSERT INTO heartbeats AS old (tenant, name, watched_since, checked_in_at, due_at)
SELECT tenant, name, :now, least(at, :now), :now
FROM unnest(:tenant::text[], :name::text[], :at::timestamptz[]) AS asked (tenant, name, at)
ORDER BY tenant COLLATE "C", name COLLATE "C"
ON CONFLICT (tenant, name) DO UPDATE SET
    checked_in_at = greatest(old.checked_in_at, excluded.checked_in_at),
    due_at = least(old.due_at, :now);

-- name: take_due_heartbeats
SELECT * FROM heartbeats WHERE due_at <= :now ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED;

-- name: save_heartbeats
UPDATE heartbeats h SET checked_in_at = new.checked_in_at, due_at = new.due_at, miss = new.miss
FROM unnest(:tenant::text[], :name::text[], :checked_in_at::timestamptz[], :due_at::timestamptz[], :miss::bytea[])
    AS new (tenant, name, checked_in_at, due_at, miss)
WHERE (h.tenant, h.name) = (new.tenant COLLATE "C", new.name COLLATE "C");

-- name: forget_heartbeats
DELETE FROM heartbeats h USING unnest(:tenant::text[], :name::text[]) AS gone (tenant, name)
WHERE (h.tenant, h.name) = (gone.tenant COLLATE "C", gone.name COLLATE "C");

-- name: heartbeats_named
SELECT * FROM heartbeats WHERE tenant = :tenant AND name = ANY(:names::text[]);
