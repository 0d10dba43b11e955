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

-- name: former_preferences_of
-- Each with the version that took its place.
SELECT subject, until, sealed, coalesce(
    (
        SELECT sealed FROM former_preferences
        WHERE (tenant, subject) = (f.tenant, f.subject) AND until > f.until ORDER BY until LIMIT 1
    ),
    (SELECT sealed FROM preferences WHERE (subject, tenant) = (f.subject, f.tenant))
) AS successor
FROM former_preferences f
WHERE tenant = :tenant AND subject = ANY(:subjects::bytea[])
    AND (:subject::bytea IS NULL OR (subject, until) > (:subject, :until::timestamptz))
ORDER BY subject, until LIMIT :limit;
