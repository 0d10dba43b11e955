-- name: lock_alert_keys
-- Sorted, so that two requests cannot deadlock. A row that exists is locked and not written.
INSERT INTO alert_keys SELECT key, :tenant FROM unnest(:keys::bytea[]) AS key ORDER BY 1
ON CONFLICT (key) DO UPDATE SET tenant = excluded.tenant WHERE false;

-- name: lock_latest_episodes
-- Sorted too, since an episode that is found by an origin has no lock on its key.
SELECT * FROM episodes WHERE id = ANY(ARRAY(
    SELECT id FROM episodes WHERE key = ANY(:keys::bytea[]) AND is_latest
    UNION ALL SELECT episode FROM episode_origins WHERE origin = ANY(:origins::bytea[])
)) AND is_latest AND sealed IS NOT NULL
ORDER BY id FOR UPDATE;

-- part: episodes_due
FROM episodes WHERE check_at <= :now ORDER BY check_at

-- name: take_due_episodes
-- Put off, so that one which cannot be read does not stay at the head of the line.
UPDATE episodes SET check_at = :again_at WHERE id = ANY(ARRAY(
    SELECT id @episodes_due() LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING *;

-- name: save_episodes
INSERT INTO episodes SELECT * FROM unnest(:rows::episodes[])
ON CONFLICT (id) DO UPDATE SET
    severity = excluded.severity, status = excluded.status, ending = excluded.ending, events = excluded.events,
    changed_at = excluded.changed_at, sealed = excluded.sealed, heard_at = excluded.heard_at,
    check_at = excluded.check_at, is_latest = excluded.is_latest, sealed_firings = excluded.sealed_firings;

-- name: save_episode_origins
-- They replace those that these episodes had.
WITH gone AS (
    DELETE FROM episode_origins WHERE episode = ANY(:episodes::text[])
        AND (origin, episode) NOT IN (SELECT origin, episode FROM unnest(:rows::episode_origins[]))
)
INSERT INTO episode_origins SELECT * FROM unnest(:rows::episode_origins[]) ON CONFLICT DO NOTHING;

-- name: touch_episodes
UPDATE episodes e
SET heard_at = t.heard_at, check_at = t.check_at, is_latest = t.is_latest, sealed_firings = t.sealed_firings
FROM unnest(
    :id::text[], :heard_at::timestamptz[], :check_at::timestamptz[], :is_latest::boolean[], :sealed_firings::bytea[]
) AS t (id, heard_at, check_at, is_latest, sealed_firings)
WHERE e.id = t.id;

-- name: search_episodes
SELECT * FROM episodes
WHERE (:tenant::text IS NULL OR tenant = :tenant)
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds))
    AND (:id::text IS NULL OR id = :id) AND (:status::text IS NULL OR status = :status)
    AND (:kind::text IS NULL OR kind = :kind) AND (:scope::text IS NULL OR scope = :scope)
    AND (:before_id::text IS NULL OR (opened_at, id) < (:before_opened_at::timestamptz, :before_id))
ORDER BY opened_at DESC, id DESC
LIMIT :limit;

-- name: add_notices
INSERT INTO notices (id, tenant, key, sealed, due_at)
SELECT *, :due_at FROM unnest(:id::text[], :tenant::text[], :key::bytea[], :sealed::bytea[]);

-- name: notices_of_keys
SELECT number, id, tenant, sealed FROM notices WHERE key = ANY(:keys::bytea[]);

-- part: notices_due
FROM notices WHERE due_at <= :now ORDER BY due_at, number

-- name: take_due_notices
UPDATE notices SET due_at = :again_at WHERE number = ANY(ARRAY(
    SELECT number @notices_due() LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING number, id, tenant, sealed;

-- name: forget_notices
-- One that is locked is in the hands of another, who will come here too.
DELETE FROM notices WHERE number = ANY(ARRAY(
    SELECT number FROM notices WHERE number = ANY(:numbers::bigint[]) FOR UPDATE SKIP LOCKED
));

-- name: note_listener
WITH forgotten AS (
    DELETE FROM listeners WHERE id = ANY(ARRAY(
        SELECT id FROM listeners WHERE id <> :id AND up_until < :forget_before ORDER BY id FOR UPDATE SKIP LOCKED
    ))
)
INSERT INTO listeners VALUES (:id, :started_at, :up_since, :up_until, :place, :senders, :reached_at)
ON CONFLICT (id) DO UPDATE SET
    up_since = excluded.up_since, up_until = excluded.up_until, senders = excluded.senders, reached_at = excluded.reached_at;

-- name: listeners
SELECT * FROM listeners ORDER BY id;
