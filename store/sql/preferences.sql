-- name: preferences_of
SELECT found.tenant, found.subject, found.sealed
FROM unnest(:subject::bytea[], :tenant::text[]) AS asked (subject, tenant)
CROSS JOIN LATERAL (SELECT * FROM preferences WHERE (subject, tenant) = (asked.subject, asked.tenant) LIMIT 1) found;

-- name: lock_preferences
SELECT pg_advisory_xact_lock(hashtext('tocsin preferences'), hashtext(encode(:subject::bytea, 'hex')));

-- name: save_preferences
WITH kept AS (
    INSERT INTO former_preferences SELECT old.tenant, old.subject, :now, old.sealed
    FROM unnest(:subject::bytea[], :tenant::text[]) AS asked (subject, tenant)
    CROSS JOIN LATERAL (SELECT * FROM preferences WHERE (subject, tenant) = (asked.subject, asked.tenant) LIMIT 1) old
    ON CONFLICT DO NOTHING
)
INSERT INTO preferences (changed_at, tenant, subject, sealed)
SELECT :now, * FROM unnest(:tenant::text[], :subject::bytea[], :sealed::bytea[])
ON CONFLICT (subject, tenant) DO UPDATE SET changed_at = excluded.changed_at, sealed = excluded.sealed;
