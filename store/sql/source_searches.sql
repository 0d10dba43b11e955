-- name: take_source_search
-- They take turns, so that a long one holds up no other tenant's.
SELECT tenant, revision, received_at, sequence, stored_at, stream,
    EXISTS (SELECT FROM source_searches later WHERE later.tenant = s.tenant AND later.revision > s.revision)
FROM source_searches s ORDER BY passes LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: events_before
-- The newest first, until the content of those with a key reaches :bytes.
SELECT received_at, sequence, stored_at, stream, kind, event_id, sealed FROM (
    SELECT *, sum(octet_length(sealed)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS ahead
    FROM (
        SELECT received_at, sequence, stored_at, stream, kind, event_id,
            CASE WHEN key IS NOT NULL THEN sealed END AS sealed
        FROM events
        WHERE tenant <> '' AND tenant = :tenant AND received_at <= :received_at AND received_at > :since
            AND (received_at, sequence, stored_at, stream) < (:received_at, :sequence, :stored_at, :stream)
        ORDER BY received_at DESC, sequence DESC, stored_at DESC, stream DESC LIMIT :limit
    ) page
) weighed WHERE coalesce(ahead, 0) < :bytes::integer;

-- name: advance_source_search
UPDATE source_searches
SET (passes, received_at, sequence, stored_at, stream) = (passes + 1, :received_at, :sequence, :stored_at, :stream)
WHERE (tenant, revision) = (:tenant, :revision);

-- name: end_source_search
DELETE FROM source_searches WHERE (tenant, revision) = (:tenant, :revision);
