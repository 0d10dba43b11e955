-- name: lock_catalogue
SELECT pg_advisory_xact_lock(hashtext('tocsin catalogue'));

-- name: lock_tenants_catalogue
SELECT pg_advisory_xact_lock_shared(hashtext('tocsin catalogue')),
    pg_advisory_xact_lock(hashtext('tocsin catalogue'), hashtext(:tenant));

-- name: lock_revisions
-- Revisions commit in the order of their numbers, so a reader that has one has all before it.
SELECT pg_advisory_xact_lock(hashtext('tocsin revisions'));

-- name: latest_revision
SELECT revision, stamp FROM catalogue_revisions ORDER BY revision DESC LIMIT 1;

-- name: revision_stamp
SELECT stamp FROM catalogue_revisions WHERE revision = :revision;

-- name: add_revision
INSERT INTO catalogue_revisions SELECT coalesce(max(revision), 0) + 1 FROM catalogue_revisions RETURNING revision;

-- name: add_tenant_revisions
INSERT INTO tenant_revisions SELECT * FROM unnest(:rows::tenant_revisions[]);

-- name: outdate_items
UPDATE catalogue_items SET is_latest = false
WHERE ctid = ANY(ARRAY(
    SELECT (
        SELECT ctid FROM catalogue_items i WHERE (i.tenant, i.section, i.key) = (n.tenant, n.section, n.key) AND is_latest
    )
    FROM unnest(:tenant::text[], :section::text[], :key::bytea[]) AS n (tenant, section, key)
));

-- name: add_items
INSERT INTO catalogue_items
SELECT tenant, section, key, :revision, true, is_removed, sealed
FROM unnest(:tenant::text[], :section::text[], :key::bytea[], :is_removed::boolean[], :sealed::bytea[])
    AS n (tenant, section, key, is_removed, sealed);

-- name: items_since
-- The ordering keeps the planner to the index of revisions.
SELECT tenant, section, key, revision, sealed FROM catalogue_items
WHERE revision > :revision AND is_latest IS NOT false ORDER BY revision;

-- name: tenant_names
SELECT tenant FROM catalogue_items WHERE section = 'settings' AND section <> 'people' AND is_latest AND NOT is_removed
ORDER BY tenant;

-- name: search_items
SELECT tenant, section, key, revision, sealed FROM catalogue_items
WHERE (tenant, section) = (:tenant, :section) AND is_latest AND NOT is_removed AND key > coalesce(:before_key::bytea, '')
ORDER BY key LIMIT :limit;

-- name: search_changes
-- Each item that was written after :since and up to :until, as it was at both.
SELECT new.*, old.revision AS old_revision, old.sealed AS old_sealed
FROM (
    SELECT DISTINCT ON (section, key) tenant, section, key, revision, sealed FROM catalogue_items
    WHERE tenant = :tenant AND revision > :since AND revision <= :until
        AND (:before_section::text IS NULL OR (section, key) > (:before_section, :before_key))
    ORDER BY section, key, revision DESC LIMIT :limit
) new
LEFT JOIN LATERAL (
    SELECT revision, sealed FROM catalogue_items i
    WHERE (i.tenant, i.section, i.key) = (new.tenant, new.section, new.key) AND i.revision <= :since
    ORDER BY i.revision DESC LIMIT 1
) old ON true
ORDER BY section, key;

-- name: search_revisions
SELECT * FROM tenant_revisions WHERE tenant = :tenant AND (:before_revision::integer IS NULL OR revision < :before_revision)
ORDER BY revision DESC LIMIT :limit;

-- name: is_revision_forgotten
-- What was written after it can no longer be told from what was there before.
SELECT true FROM catalogue_items
WHERE tenant || '' = :tenant AND revision > :revision
    AND revision < (SELECT min(revision) FROM tenant_revisions WHERE tenant = :tenant)
LIMIT 1;

-- name: has_revision
SELECT true FROM tenant_revisions WHERE (tenant, revision) = (:tenant, :revision);

-- name: changed_since
SELECT DISTINCT tenant, section FROM catalogue_items WHERE revision > :revision;
