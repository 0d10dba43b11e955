-- name: add_timers
INSERT INTO timers (received_at, due_at, tenant, deliveries)
SELECT :now, * FROM unnest(:due_at::timestamptz[], :tenant::text[], :deliveries::bytea[]);

-- name: take_due_timers
-- They come back if the transaction fails. Other schedulers skip them meanwhile.
DELETE FROM timers WHERE id = ANY(ARRAY(
    SELECT id FROM timers WHERE due_at <= :now ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING tenant, received_at, deliveries;

-- name: lock_waiting_deliveries
SELECT d.id, d.channel, d.provider, d.lane, d.destination, d.expires_at, d.status = 'sending' AS claimed,
    (SELECT octet_length(sealed) FROM messages WHERE (received_at, id) = (d.received_at, d.message_id)) AS size
FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (
    SELECT * FROM deliveries WHERE (received_at, id, tenant) = (asked.received_at, asked.id, asked.tenant)
    LIMIT 1 FOR UPDATE
) d
WHERE d.status IN ('scheduled', 'queued', 'retrying', 'sending');

-- name: release_deliveries
WITH released AS (
    UPDATE deliveries d
    SET status = next.status, provider = next.provider,
        changed_at = CASE WHEN next.status = 'sending' THEN d.changed_at ELSE :now END,
        worker = CASE WHEN next.status = 'sending' THEN d.worker END,
        reason = coalesce(next.reason, d.reason), detail = coalesce(next.detail, d.detail)
    FROM (
        SELECT * FROM unnest(
            :received_at::timestamptz[], :id::bytea[], :provider::text[], :status::text[]::delivery_status[],
            :reason::text[], :detail::text[]
        ) ORDER BY 1, 2
    ) next (received_at, id, provider, status, reason, detail)
    WHERE (d.received_at, d.id) = (next.received_at, next.id)
    RETURNING d.id, d.status, d.ordered
)
DELETE FROM turns WHERE delivery_id = ANY(ARRAY(SELECT id FROM released WHERE ordered AND status NOT IN ('queued', 'sending')));
