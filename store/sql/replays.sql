-- name: first_arrivals
-- For each message whose event is known: when that was received, and what its row has if it was by this very message.
SELECT asked.number, known.received_at, own.outcome, own.sealed IS NOT NULL
FROM unnest(:event_id::text[], :kind::text[], :sequence::bigint[], :stored_at::timestamptz[])
    WITH ORDINALITY AS asked (event_id, kind, sequence, stored_at, number)
CROSS JOIN LATERAL (
    SELECT received_at FROM event_identities WHERE (event_id, tenant, kind) = (asked.event_id, :tenant, asked.kind) LIMIT 1
) known
LEFT JOIN LATERAL (
    SELECT outcome, sealed FROM events
    WHERE (received_at, sequence, stored_at, stream) = (known.received_at, asked.sequence, asked.stored_at, :stream)
        AND outcome NOT IN ('duplicate', 'conflict') LIMIT 1
) own ON true;

-- name: put_back_content
UPDATE events e SET sealed = new.sealed
FROM unnest(:received_at::timestamptz[], :sequence::bigint[], :stored_at::timestamptz[], :sealed::bytea[])
    AS new (received_at, sequence, stored_at, sealed)
WHERE (e.received_at, e.sequence, e.stored_at, e.stream) = (new.received_at, new.sequence, new.stored_at, :stream)
    AND e.sealed IS NULL;

-- name: deliveries_to_replay
-- One scan for each time of arrival, however many events share it. Attempts that have been deleted may have arrived.
SELECT d.kind, d.event_id, d.status::text, d.id, d.follows, d.channel, d.endpoint, d.owner, d.rule, d.action, d.reason,
    d.link IS NOT NULL OR d.instead_of IS NOT NULL, d.incident IS NOT NULL, d.replay IS NOT NULL, d.message_id IS NOT NULL,
    d.status = 'failed' AND (d.past_attempts IS NOT NULL OR EXISTS (
        SELECT FROM attempts
        WHERE (received_at, delivery_id) = (d.received_at, d.id) AND result = 'unknown_after_write'
    ))
FROM unnest(:received_at::timestamptz[], :event_ids::jsonb[]) AS asked (received_at, event_ids)
CROSS JOIN LATERAL (
    SELECT * FROM deliveries
    WHERE received_at = asked.received_at AND tenant || '' = :tenant AND asked.event_ids ? event_id OFFSET 0
) d;

-- name: first_stored_in_ledger
-- The margin is for clocks that differ.
SELECT stored_at, kind FROM events
WHERE tenant <> '' AND tenant = :tenant AND stream = :stream AND stored_at >= :since AND kind <> ALL(:but_kinds::text[])
    AND received_at >= :since::timestamptz - interval '1 minute'
ORDER BY received_at, sequence
LIMIT 1;

-- name: sorts_of_sequences
-- Sequences have no index, so it looks among the latest events up to a time.
SELECT tenant, kind, count(*)
FROM (SELECT * FROM events WHERE received_at <= :received_by ORDER BY received_at DESC LIMIT :limit) latest
WHERE stream = :stream AND stored_at >= :stream_since AND sequence >= :start AND sequence < :end
GROUP BY tenant, kind;

-- name: forgotten_to
SELECT stored_to FROM forgotten_stretches WHERE (tenant, stream) = (:tenant, :stream);

-- name: lock_followers
SELECT pg_advisory_xact_lock(hashtext('tocsin followers'), hashtext(tenant)) FROM unnest(:tenants::text[]) AS tenant;

-- name: count_queued
SELECT count(*) FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (SELECT status FROM deliveries WHERE (received_at, id) = (asked.received_at, asked.id) LIMIT 1) d
WHERE d.status = 'queued';
