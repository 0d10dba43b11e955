-- name: past_events
-- The oldest first, until their content reaches :bytes. A digest's own event is in no stream, and is left out.
SELECT received_at, sequence, stored_at, stream, kind, event_id, sealed FROM (
    SELECT *, sum(coalesce(octet_length(sealed), 0)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS ahead
    FROM (
        SELECT received_at, sequence, stored_at, stream, kind, event_id, sealed FROM events
        WHERE tenant <> '' AND tenant = :tenant AND received_at >= :received_at AND received_at < :until
            AND (received_at, sequence, stored_at, stream) > (:received_at, :sequence, :stored_at, :stream)
            AND outcome NOT IN ('duplicate', 'conflict') AND stream <> ''
        ORDER BY received_at, sequence, stored_at, stream LIMIT :limit
    ) page
) weighed WHERE coalesce(ahead, 0) < :bytes::integer;

-- name: past_events_called
-- One scan for each time of arrival, however many events share it.
SELECT e.* FROM (
    SELECT received_at, array_agg(event_id) AS ids
    FROM unnest(:received_at::timestamptz[], :event_id::text[]) AS asked (received_at, event_id) GROUP BY received_at
) asked
CROSS JOIN LATERAL (
    SELECT received_at, kind, event_id, sealed FROM events
    WHERE received_at = asked.received_at AND tenant = :tenant AND event_id = ANY(asked.ids) AND sealed IS NOT NULL OFFSET 0
) e;

-- name: past_answers
SELECT at, incident, number, sealed FROM timelines
WHERE tenant = :tenant AND what IN ('acknowledged', 'resolved', 'escalated', 'reassigned', 'snoozed', 'stopped')
    AND at >= :at AND at < :until AND (at, incident, number) > (:at, :incident, :number)
ORDER BY at, incident, number LIMIT :limit;

-- name: arrivals_before
SELECT number, sealed FROM timelines
WHERE incident = :incident AND number < :number AND what IN ('opened', 'reopened', 'worsened', 'joined')
ORDER BY number DESC LIMIT :limit;

-- name: past_versions
-- A version can outlast its revision, and then has no time.
SELECT i.revision, i.key, i.sealed, r.created_at
FROM (
    SELECT * FROM catalogue_items
    WHERE section <> 'people' AND (section, tenant) = (:section, :tenant) AND revision >= :revision
        AND (revision, key) > (:revision, :key)
    ORDER BY revision, key LIMIT :limit
) i
LEFT JOIN LATERAL (
    SELECT created_at FROM tenant_revisions WHERE (tenant, revision) = (i.tenant, i.revision) LIMIT 1
) r ON true;

-- name: tenants_preferences
SELECT subject, sealed FROM preferences WHERE subject > :subject AND tenant = :tenant ORDER BY subject LIMIT :limit;

-- name: tenants_suppressions
SELECT endpoint, channel, since FROM suppressions
WHERE endpoint >= :endpoint AND (endpoint, channel) > (:endpoint, :channel) AND tenant = :tenant
ORDER BY endpoint, channel LIMIT :limit;

-- name: former_preferences
SELECT subject, until, sealed FROM former_preferences
WHERE tenant = :tenant AND (subject, until) > (:subject, :until) AND until > :start ORDER BY subject, until LIMIT :limit;

-- name: former_suppressions
SELECT endpoint, channel, since, until FROM former_suppressions
WHERE tenant = :tenant AND (endpoint, channel, until) > (:endpoint, :channel, :until) AND until > :start
ORDER BY endpoint, channel, until LIMIT :limit;
