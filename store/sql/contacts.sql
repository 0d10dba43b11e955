-- name: suppressions_of
SELECT tenant, channel, endpoint, reason, since FROM suppressions WHERE endpoint = ANY(:endpoints::bytea[]);

-- name: former_suppressions_of
SELECT channel, since, until FROM former_suppressions
WHERE tenant = :tenant AND endpoint = ANY(:endpoints::bytea[]) ORDER BY until;

-- name: note_reported_contacts
-- `id` has all that are suppressed now. Returns some that were not yet reported, and forgets those that have recovered.
WITH recovered AS (
    DELETE FROM reported_contacts WHERE id = ANY(ARRAY(SELECT id FROM reported_contacts EXCEPT SELECT unnest(:id::bytea[])))
)
INSERT INTO reported_contacts
SELECT * FROM unnest(:id::bytea[], :tenant::text[]) AS asked (id, tenant)
WHERE NOT EXISTS (SELECT FROM reported_contacts WHERE id = asked.id)
ORDER BY id LIMIT :limit
ON CONFLICT DO NOTHING
RETURNING id;

-- name: verifications_of
SELECT person, sealed FROM verifications WHERE person = ANY(:people::bytea[]) AND tenant = :tenant;

-- name: lock_verification
INSERT INTO verifications AS old VALUES (:person, :tenant)
ON CONFLICT (person, tenant) DO UPDATE SET sealed = old.sealed
RETURNING sealed;

-- name: save_verification
UPDATE verifications SET sealed = :sealed WHERE (person, tenant) = (:person, :tenant);
