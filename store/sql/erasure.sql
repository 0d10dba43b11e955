-- name: add_erasure
INSERT INTO erasures VALUES (:id, :stored_at, :tenant, :person, :inbox, :addresses, :region);

-- name: known_erasures
SELECT id FROM erasures WHERE id = ANY(:ids::text[]);

-- name: erasures_after
SELECT id, stored_at, tenant, person, inbox, addresses, region FROM erasures WHERE id > :id ORDER BY id LIMIT :limit;

-- name: erasures_since
SELECT tenant, stored_at, person, addresses, region FROM erasures
WHERE tenant = ANY(:tenants::text[]) AND stored_at >= :since ORDER BY tenant, stored_at;

-- name: latest_arrival
SELECT received_at FROM events WHERE tenant <> '' AND tenant = :tenant ORDER BY received_at DESC LIMIT 1;

-- name: versions_of_person
-- A version outlives its revision, and so the time of that, for as long as nothing replaces it.
SELECT revision, sealed, (SELECT created_at FROM tenant_revisions WHERE (tenant, revision) = (i.tenant, i.revision))
FROM catalogue_items i
WHERE (i.tenant, i.section, i.key) = (:tenant, 'people', :person) ORDER BY i.revision;

-- name: endpoints_of_owner
-- One of their deliveries for each. It steps through the index, so it costs the same however many they have had.
WITH RECURSIVE found AS (
    SELECT ''::bytea AS endpoint, NULL::text AS channel, NULL::bytea AS id, NULL::bytea AS sealed
    UNION ALL
    SELECT next.* FROM found CROSS JOIN LATERAL (
        SELECT endpoint, channel, id, sealed FROM deliveries
        WHERE tenant <> '' AND owner = :person AND endpoint > found.endpoint ORDER BY owner, endpoint LIMIT 1
    ) next
)
SELECT * FROM found WHERE id IS NOT NULL;

-- name: deliveries_at_endpoint
-- At an address that has changed hands, what went to another person is not this one's.
-- The inner order is the index's own. With `id` in it, a planner that expects few rows would sort them all for each page.
SELECT * FROM (
    SELECT received_at, id FROM deliveries
    WHERE tenant <> '' AND endpoint = :endpoint AND tenant || '' = :tenant
        AND (owner = :person OR :is_theirs AND (owner IS NULL OR :person IS NULL))
        -- A router may have read the catalogue just before they left it.
        AND (received_at <= :until OR owner = :person AND revision < :revision)
        AND (:before_id::bytea IS NULL
            OR received_at <= :before_received_at AND (received_at, id) < (:before_received_at, :before_id))
    ORDER BY received_at DESC FETCH FIRST (:limit) ROWS WITH TIES
) newest
ORDER BY received_at DESC, id DESC
LIMIT :limit;

-- name: count_deliveries_at_endpoint
SELECT count(*), count(*) FILTER (WHERE status < 'sent') FROM deliveries
WHERE tenant <> '' AND endpoint = :endpoint AND tenant || '' = :tenant
    AND (owner = :person OR :is_theirs AND (owner IS NULL OR :person IS NULL));

-- name: lock_deliveries_to_erase
SELECT d.received_at, d.id, d.kind, d.event_id, d.status::text, d.message_id, d.link,
    (SELECT sealed FROM links WHERE (received_at, id) = (d.received_at, d.link) AND d.status < 'sent') AS fallbacks
FROM (SELECT * FROM unnest(:refs::delivery_ref[]) ORDER BY received_at, id) asked
CROSS JOIN LATERAL (
    SELECT * FROM deliveries WHERE (received_at, id, tenant) = (asked.received_at, asked.id, asked.tenant)
    LIMIT 1 FOR UPDATE
) d;

-- name: erase_deliveries
UPDATE deliveries d SET sealed = new.sealed, endpoint = '', owner = NULL, message_id = NULL, handling = NULL
FROM unnest(:received_at::timestamptz[], :id::bytea[], :sealed::bytea[]) AS new (received_at, id, sealed)
WHERE (d.received_at, d.id) = (new.received_at, new.id);

-- name: still_in_use
-- What other recipients have of some events. One scan for each time of arrival, however many events share it.
SELECT d.* FROM (
    SELECT received_at, array_agg(event_id) AS ids
    FROM unnest(:received_at::timestamptz[], :event_id::text[]) AS asked (received_at, event_id) GROUP BY received_at
) asked
CROSS JOIN LATERAL (
    SELECT received_at, kind, event_id, message_id, link, bool_or(
        status < 'sent' OR status = 'digested' AND EXISTS (SELECT FROM gathered WHERE delivery_id = deliveries.id)
    ) AS is_waiting
    FROM deliveries
    WHERE received_at = asked.received_at AND event_id = ANY(asked.ids) AND tenant || '' = :tenant
        AND endpoint <> '' AND NOT (endpoint = ANY(:but_at::bytea[]) AND coalesce(owner = :person, true))
        AND (action ^@ :test_copy::text) IS NOT true
    GROUP BY 1, 2, 3, 4, 5
) d;

-- name: erase_messages
DELETE FROM messages m USING unnest(:refs::delivery_ref[]) asked
WHERE (m.received_at, m.id, m.tenant) = (asked.received_at, asked.id, asked.tenant)
RETURNING m.id;

-- name: records_of_events
SELECT e.* FROM (
    SELECT received_at, array_agg(event_id) AS ids
    FROM unnest(:received_at::timestamptz[], :event_id::text[]) AS asked (received_at, event_id) GROUP BY received_at
) asked
CROSS JOIN LATERAL (
    SELECT received_at, kind, event_id, sequence, stored_at, stream, sealed FROM events
    WHERE received_at = asked.received_at AND event_id = ANY(asked.ids) AND tenant || '' = :tenant AND sealed IS NOT NULL
    OFFSET 0
) e;

-- name: reseal_erased_events
UPDATE events e SET sealed = new.sealed
FROM unnest(
    :received_at::timestamptz[], :sequence::bigint[], :stored_at::timestamptz[], :stream::text[], :sealed::bytea[]
) AS new (received_at, sequence, stored_at, stream, sealed)
WHERE (e.received_at, e.sequence, e.stored_at, e.stream) = (new.received_at, new.sequence, new.stored_at, new.stream)
    AND e.sealed IS NOT NULL;  -- retention may have come between

-- name: reseal_erased_letter
UPDATE dead_letters SET sealed = :sealed
WHERE (stored_at, sequence, stream, consumer) = (:stored_at, :sequence, :stream, :consumer);

-- name: count_inbox_items
SELECT count(*) FROM inbox_items WHERE owner = :inbox AND version > 0;

-- name: erase_inbox_items
DELETE FROM inbox_items WHERE id = ANY(ARRAY(SELECT id FROM inbox_items WHERE owner = :inbox AND version > 0 LIMIT :limit))
RETURNING id;

-- name: erase_inbox_shelves
DELETE FROM inbox_shelves WHERE owner = :inbox;

-- name: erase_records_of_person
WITH verified AS (DELETE FROM verifications WHERE (person, tenant) = (:person, :tenant)),
former AS (DELETE FROM former_preferences WHERE (tenant, subject) = (:tenant, :person))
DELETE FROM preferences WHERE (subject, tenant) = (:person, :tenant);

-- name: allow_erasing
SET LOCAL tocsin.purging = 'on';

-- name: deliveries_to_export
SELECT d.received_at, d.id, d.kind, d.event_id, d.channel, d.status::text, d.reason, d.provider, d.sealed, d.message_id,
    (SELECT sealed FROM messages WHERE (received_at, id) = (d.received_at, d.message_id)) AS message,
    (
        SELECT json_agg(json_build_object('at', started_at, 'provider', provider, 'result', result) ORDER BY started_at)
        FROM attempts WHERE (received_at, delivery_id) = (d.received_at, d.id)
    ) AS attempts,
    (
        SELECT json_agg(json_build_object('at', arrived_at, 'provider', provider, 'fate', fate) ORDER BY arrived_at)
        FROM receipts WHERE (received_at, delivery_id) = (d.received_at, d.id)
    ) AS receipts
FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (
    SELECT * FROM deliveries WHERE (received_at, id, tenant) = (asked.received_at, asked.id, asked.tenant) LIMIT 1
) d;
