-- name: lock_inboxes
INSERT INTO inboxes AS known
SELECT owner, tenant, 0 FROM unnest(:owner::bytea[], :tenant::text[]) AS asked (owner, tenant) ORDER BY owner
ON CONFLICT (owner) DO UPDATE SET version = known.version
RETURNING owner, greatest(version, (SELECT floor FROM position_floor));

-- name: count_in_inboxes
INSERT INTO inbox_counted SELECT *, :now::timestamptz FROM unnest(:key::bytea[], :tenant::text[])
ON CONFLICT DO NOTHING
RETURNING key;

-- name: active_inbox_items
SELECT item.* FROM unnest(:groups::bytea[]) asked
CROSS JOIN LATERAL (SELECT * FROM inbox_items WHERE group_key = asked AND state <> 'archived' LIMIT 1) item;

-- name: inbox_item
SELECT * FROM inbox_items WHERE id = :id;

-- name: save_inbox_items
-- Every part of a statement sees the items as they were before it, which gives the change in each count.
WITH changed AS (SELECT * FROM unnest(:items::inbox_items[])),
saved AS (
    INSERT INTO inbox_items SELECT * FROM changed
    ON CONFLICT (id) DO UPDATE
    SET (kind, happened_at, sequence, delivery_id, sealed, last_seen_at, count, state, read_at, place, version) = (
        excluded.kind, excluded.happened_at, excluded.sequence, excluded.delivery_id, excluded.sealed,
        excluded.last_seen_at, excluded.count, excluded.state, excluded.read_at, excluded.place, excluded.version
    )
),
counted AS (
    INSERT INTO inbox_shelves AS shelf
    SELECT owner, scope, kind, tenant, sum(unread) FROM (
        SELECT owner, scope, kind, tenant, (state = 'unread')::int AS unread FROM changed
        UNION ALL
        SELECT was.* FROM changed CROSS JOIN LATERAL (
            SELECT owner, scope, kind, tenant, -(state = 'unread')::int FROM inbox_items WHERE id = changed.id LIMIT 1
        ) was
    ) changes
    GROUP BY owner, scope, kind, tenant
    ON CONFLICT (owner, scope, kind) DO UPDATE SET unread = shelf.unread + excluded.unread
)
INSERT INTO inboxes SELECT owner, tenant, max(version) FROM changed GROUP BY owner, tenant
ON CONFLICT (owner) DO UPDATE SET version = excluded.version
RETURNING pg_notify(:channel, encode(owner, 'hex'));

-- name: inbox_page
-- Each run of items is in order in an index, so no more than a page of each is read.
SELECT item.* FROM unnest(:states::text[]) AS asked (state)
CROSS JOIN LATERAL (
    SELECT * FROM inbox_items
    WHERE (owner, state) = (:owner, asked.state) AND place > 0 AND place < coalesce(:before_place::bigint, :end)
    ORDER BY place DESC LIMIT :limit
) item
ORDER BY place DESC LIMIT :limit;

-- name: limited_inbox_page
SELECT item.* FROM inbox_shelves shelf
CROSS JOIN unnest(:states::text[]) AS asked (state)
CROSS JOIN LATERAL (
    SELECT * FROM inbox_items
    WHERE (owner, scope, kind, state) = (shelf.owner, shelf.scope, shelf.kind, asked.state)
        AND kind <> '' AND place < coalesce(:before_place::bigint, :end)
    ORDER BY place DESC LIMIT :limit
) item
WHERE shelf.owner = :owner
    AND (:scopes::text[] IS NULL OR shelf.scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR shelf.kind || '.' ^@ ANY(:kinds))
ORDER BY place DESC LIMIT :limit;

-- name: inbox_standing
SELECT coalesce((SELECT version FROM inboxes WHERE owner = :owner), 0), coalesce(sum(unread), 0)::bigint
FROM inbox_shelves
WHERE owner = :owner
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds));

-- name: inbox_changes
SELECT * FROM inbox_items WHERE owner = :owner AND version > 0 AND version > :after ORDER BY version LIMIT :limit;

-- name: openable_delivery
-- A device can show a push before its send is on record, or although the answer was lost.
SELECT received_at, provider, channel, sealed FROM deliveries
WHERE id = :id AND tenant <> '' AND tenant || '' = :tenant  -- by the index of ids, and not by the tenant's
    AND channel IN ('inbox', 'push') AND status IN ('sending', 'retrying', 'sent', 'unknown')
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds));

-- name: note_opened
INSERT INTO receipts SELECT :received_at::timestamptz, :now, :id::bytea, :tenant, :provider, :fate::text, '', ''
WHERE NOT EXISTS (SELECT FROM receipts WHERE (received_at, delivery_id, fate) = (:received_at, :id, :fate))
ON CONFLICT DO NOTHING;
