-- name: add_broadcast
INSERT INTO broadcasts (tenant, id, kind, scope, status, look_at, fingerprint, run, sealed, changed_at)
VALUES (:tenant, :id, :kind, :scope, :status, :look_at, :fingerprint, :run, :sealed, :now)
ON CONFLICT DO NOTHING
RETURNING number;

-- name: broadcasts_called
SELECT number, run, fingerprint FROM broadcasts
WHERE id = :id AND (:tenant::text IS NULL OR tenant = :tenant)
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds));

-- name: search_broadcasts
SELECT number, run FROM broadcasts
WHERE (:tenant::text IS NULL OR tenant = :tenant)
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds))
    AND (:status::text IS NULL OR status = :status) AND (:before_number::bigint IS NULL OR number < :before_number)
ORDER BY number DESC
LIMIT :limit;

-- name: lock_broadcast
SELECT number, run, sealed FROM broadcasts WHERE number = :number FOR UPDATE;

-- part: broadcasts_due
FROM broadcasts WHERE look_at <= :now ORDER BY look_at

-- name: take_due_broadcast
-- Runs take turns, since a step moves `look_at` on.
SELECT number, run, sealed @broadcasts_due() LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: save_broadcast
WITH no_longer_needed AS (DELETE FROM broadcast_audiences WHERE run = :number AND NOT :has_more)
UPDATE broadcasts SET status = :status, run = :run, changed_at = :now, look_at = greatest(:not_before::timestamptz, least(
    :look_at, (SELECT min(look_at) FROM broadcast_pages WHERE run = :number AND look_at IS NOT NULL)
))
WHERE number = :number;

-- name: keep_transaction_busy
SELECT;

-- name: add_audience_part
INSERT INTO broadcast_audiences VALUES (:run, :start, :tenant, :sealed);

-- name: audience_part
SELECT start, sealed FROM broadcast_audiences WHERE run = :run AND start <= :reached ORDER BY start DESC LIMIT 1;

-- name: add_broadcast_page
INSERT INTO broadcast_pages VALUES (:run, :number, :tenant, :event_id, :now, :look_at, '[]');

-- name: count_broadcast_pages
-- The pages that are due. A queued delivery has a reason only while its provider is faulted.
SELECT page.number, page.counts AS before, lots.*
FROM (SELECT * FROM broadcast_pages WHERE run = :run AND look_at <= :due_by ORDER BY look_at, number LIMIT :limit) page
CROSS JOIN LATERAL (
    SELECT coalesce(jsonb_agg(jsonb_build_array(jsonb_build_array(channel, status, reason, opened), size)), '[]') AS counts,
        min(due_at) FILTER (WHERE status < 'sent') AS due_at
    FROM (
        SELECT channel, status, CASE
                WHEN status IN ('sending', 'sent') THEN NULL
                WHEN status <> 'queued' THEN reason
                WHEN EXISTS (SELECT FROM circuits) THEN (
                    SELECT reason FROM circuits c
                    WHERE c.target IN (d.destination, d.endpoint) AND (c.provider, c.lane) = (d.provider, d.lane)
                        AND c.faulted
                    LIMIT 1
                )
            END AS reason,
            id IN (SELECT delivery_id FROM receipts WHERE received_at = page.received_at AND fate = 'opened') AS opened,
            count(*) AS size, min(due_at) AS due_at
        FROM deliveries d
        WHERE (received_at, tenant, kind, event_id) = (page.received_at, page.tenant, :kind, page.event_id)
        GROUP BY 1, 2, 3, 4
    ) lot
) lots;

-- name: save_broadcast_pages
UPDATE broadcast_pages
SET counts = (:counts::text[])[array_position(:number::integer[], number)]::jsonb,
    look_at = (:look_at::timestamptz[])[array_position(:number, number)]
WHERE run = :run AND number = ANY(:number);

-- name: look_at_open_pages
UPDATE broadcast_pages SET look_at = :now WHERE run = :run AND look_at > :now;

-- name: open_deliveries_of_page
SELECT d.tenant, d.received_at, d.id
FROM (SELECT * FROM broadcast_pages WHERE run = :run AND look_at <= :due_by ORDER BY look_at, number LIMIT 1) page
CROSS JOIN LATERAL (
    SELECT tenant, received_at, id FROM deliveries
    WHERE (received_at, tenant, kind, event_id) = (page.received_at, page.tenant, :kind, page.event_id) AND status < 'sent'
    OFFSET 0
) d;

-- name: heed_broadcast_news
WITH runs AS (
    UPDATE broadcasts SET look_at = least(look_at, :soon) WHERE number = ANY(ARRAY(
        SELECT number FROM broadcasts WHERE number = ANY(ARRAY(SELECT run FROM broadcast_news ORDER BY run LIMIT 1000))
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING number
),
news AS (DELETE FROM broadcast_news WHERE run = ANY(ARRAY(SELECT number FROM runs)) RETURNING run, page)
UPDATE broadcast_pages SET look_at = least(look_at, :soon)
FROM (SELECT DISTINCT run, page FROM news) heard WHERE (broadcast_pages.run, number) = (heard.run, heard.page);

-- name: has_broadcast_page
SELECT true FROM broadcast_pages WHERE (run, number) = (:run, :number);

-- name: broadcast_pages_with
-- Those that may have such deliveries, the last first.
SELECT number, event_id FROM broadcast_pages page
WHERE run = :run AND number <= :up_to AND (
    look_at IS NOT NULL OR counts @> jsonb_build_array(jsonb_build_array(to_jsonb(:words::text[])))
    OR EXISTS (SELECT FROM broadcast_news WHERE (run, page) = (page.run, page.number))
)
ORDER BY number DESC
LIMIT :limit;

-- name: reopen_settled_pages
-- Not those that have news, which are about to be counted anyway.
UPDATE broadcast_pages page SET look_at = :due_at
WHERE run = :run AND number > :after AND number <= :up_to AND look_at IS NULL
    AND NOT EXISTS (SELECT FROM broadcast_news news WHERE (news.run, news.page) = (page.run, page.number));

-- name: sum_of_broadcast_pages
SELECT coalesce(jsonb_agg(jsonb_build_array(lot, size)), '[]'), (SELECT look_at FROM broadcasts WHERE number = :run)
FROM (
    SELECT each -> 0 AS lot, sum((each -> 1)::integer) AS size
    FROM broadcast_pages CROSS JOIN jsonb_array_elements(counts) each WHERE run = :run GROUP BY 1
) lots;
