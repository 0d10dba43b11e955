-- name: times_with_waiting_work
(SELECT DISTINCT received_at FROM work
 WHERE tenant <> '' AND tenant = :tenant AND received_at >= :since AND received_at <= :until ORDER BY 1 LIMIT :limit)
UNION
(SELECT DISTINCT received_at FROM timers
 WHERE kind IN ('release', 'release page') AND tenant = :tenant AND received_at >= :since AND received_at <= :until
 ORDER BY 1 LIMIT :limit)
UNION
(SELECT DISTINCT received_at FROM gathered
 WHERE :with_items AND tenant = :tenant AND received_at >= :since AND received_at <= :until ORDER BY 1 LIMIT :limit)
ORDER BY 1 LIMIT :limit;

-- part: sought_waiting
tenant || '' = :tenant
    AND (status < 'sent' OR :with_items AND status = 'digested' AND EXISTS (SELECT FROM gathered WHERE delivery_id = @rows.id OFFSET 0))
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds))
    AND is_selected(@rows, :provider, :rule, :template, :revision)

-- name: waiting_at
-- Thousands can share the time that it stopped at, so it goes on from the last id there by the index.
(SELECT tenant, received_at, id FROM deliveries d
 WHERE received_at = :after_time AND id > :after_id AND @sought_waiting(d) ORDER BY id LIMIT :limit)
UNION ALL
(SELECT tenant, received_at, id FROM deliveries d
 WHERE received_at = ANY(array_remove(:times::timestamptz[], :after_time)) AND @sought_waiting(d)
 ORDER BY received_at, id LIMIT :limit)
ORDER BY received_at, id
LIMIT :limit;

-- name: describe_waiting
SELECT d.* FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (
    SELECT encode(id, 'hex') AS id, tenant, kind, event_id, scope, channel, d.provider, rule, template,
        (SELECT revision FROM messages m WHERE (m.received_at, m.id) = (d.received_at, d.message_id)) AS revision,
        lane = 'page' AS page, status::text, reason, d.detail, tried.attempts, tried.last_attempt_seconds, received_at,
        CASE WHEN status <> 'sending' THEN due_at END AS next_at, expires_at,
        CASE WHEN status <> 'sending' THEN pause_of(d) END AS pause,
        @circuit_reason(d) AS paused_by, encode(trace_id, 'hex') AS trace_id
    FROM deliveries d CROSS JOIN LATERAL (
        SELECT count(DISTINCT started_at) AS attempts,
            (array_agg(date_part('epoch', finished_at - started_at) ORDER BY started_at DESC))[1] AS last_attempt_seconds
        FROM attempts a WHERE (a.received_at, a.delivery_id) = (d.received_at, d.id)
    ) tried
    WHERE (d.received_at, d.id) = (asked.received_at, asked.id) LIMIT 1
) d
WHERE d.status::delivery_status < 'sent'
ORDER BY d.received_at, d.id COLLATE "C";

-- name: drop_spent_work
-- Otherwise a circuit's probes would be spent on it, one row at a time.
DELETE FROM work WHERE id = ANY(ARRAY(
    SELECT id FROM work w
    WHERE tenant <> '' AND tenant = :tenant AND received_at = ANY(:times::timestamptz[])
        AND state || '' IN ('held', 'waiting') AND NOT EXISTS (
            SELECT FROM generate_series(1, length(w.deliveries), 16) AS start
            CROSS JOIN LATERAL (
                SELECT status FROM deliveries d
                WHERE (d.received_at, d.id) = (w.received_at, substring(w.deliveries FROM start FOR 16)) LIMIT 1
            ) d
            WHERE d.status < 'sent'
        )
    FOR UPDATE SKIP LOCKED
));

-- name: contents_of
SELECT d.* FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (
    SELECT tenant, received_at, id, kind, event_id, rule, template, message_id, sealed FROM deliveries
    WHERE (received_at, id) = (asked.received_at, asked.id) LIMIT 1
) d;

-- name: reword_deliveries
WITH added AS (INSERT INTO messages SELECT * FROM unnest(:messages::messages[]))
UPDATE deliveries d SET message_id = next.message_id
FROM unnest(:received_at::timestamptz[], :id::bytea[], :message_id::bytea[]) AS next (received_at, id, message_id)
WHERE (d.received_at, d.id) = (next.received_at, next.id);

-- name: drop_unused_messages
-- Content is found by its deliveries, so none may outlive the last that names it.
DELETE FROM messages m
USING (
    SELECT asked.received_at, unused.id FROM (
        SELECT received_at, array_agg(id) AS ids
        FROM unnest(:received_at::timestamptz[], :id::bytea[]) AS asked (received_at, id) GROUP BY received_at
    ) asked
    CROSS JOIN LATERAL (
        SELECT unnest(asked.ids) AS id
        EXCEPT SELECT message_id FROM deliveries WHERE received_at = asked.received_at AND message_id = ANY(asked.ids)
    ) unused
) unused
WHERE (m.received_at, m.id) = (unused.received_at, unused.id);
