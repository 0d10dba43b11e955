-- part: aftermath
-- What has been done about a failure. Its fallback is a later link for the same person. A link that has been taken, and
-- gave that person nothing, was for somebody else.
SELECT follower, fallback,
    follower IS NULL AND fallback IS NULL AND @rows.dismissed_at IS NULL
        AND @rows.reason IS DISTINCT FROM 'expired_by_operator' AS needs_attention
FROM (
    SELECT (SELECT id FROM deliveries WHERE (received_at, follows) = (@rows.received_at, @rows.id)) AS follower, (
        SELECT CASE
            WHEN count(*) > 0 THEN (array_agg(own.id ORDER BY own.status DESC) FILTER (WHERE own.status <= 'sent'))[1]
            WHEN @rows.link IS NOT NULL
                AND NOT EXISTS (SELECT FROM links WHERE (received_at, id) = (@rows.received_at, @rows.link))
            THEN (
                SELECT id FROM deliveries
                WHERE (received_at, event_id, tenant || '', kind, rule, instead_of)
                    = (@rows.received_at, @rows.event_id, @rows.tenant, @rows.kind, @rows.rule, @rows.channel)
                    AND status <= 'sent'
                LIMIT 1
            )
        END
        FROM deliveries own
        WHERE (own.received_at, own.event_id, own.owner, own.tenant || '', own.kind, own.rule)
                = (@rows.received_at, @rows.event_id, @rows.owner, @rows.tenant, @rows.kind, @rows.rule)
            AND own.instead_of IS NOT NULL AND (own.instead_of = @rows.channel OR @rows.link IS NOT NULL)
            AND own.id <> @rows.id
    ) AS fallback
    OFFSET 0
) found

-- part: sought_failure
@rows.tenant <> '' AND (:tenant::text IS NULL OR @rows.tenant = :tenant)
    AND (:scopes::text[] IS NULL OR @rows.scope = ANY(:scopes))
    AND (:kinds::text[] IS NULL OR @rows.kind || '.' ^@ ANY(:kinds))
    AND (:cause::text IS NULL OR @rows.reason = :cause) AND (:kind::text IS NULL OR @rows.kind = :kind)
    AND (:channel::text IS NULL OR @rows.channel = :channel) AND (:provider::text IS NULL OR @rows.provider = :provider)
    AND (:since::timestamptz IS NULL OR @rows.received_at >= :since)
    AND (:until::timestamptz IS NULL OR @rows.received_at < :until)

-- name: search_failures
-- Each tenant's failures of one status are in order in an index. BETWEEN keeps `mishap` in the ordering, so that no other
-- index gives it: once failures are common, the planner would walk the whole ledger for a status that has none.
SELECT found.* FROM unnest(:tenants::text[]) AS owner (tenant)
CROSS JOIN unnest(:statuses::text[]::delivery_status[]) AS each (status)
CROSS JOIN LATERAL (
    SELECT d.tenant, d.received_at, d.id, d.status::text, d.reason FROM (
        SELECT * FROM deliveries d
        WHERE d.tenant = owner.tenant AND d.mishap BETWEEN each.status AND each.status AND @sought_failure(d)
            AND (:handled_too OR d.dismissed_at IS NULL)
            AND (:ids::bytea[] IS NULL OR d.id = ANY(:ids))
            AND (:failed_by::timestamptz IS NULL OR d.changed_at <= :failed_by)
            AND (:before_id::bytea IS NULL
                OR d.received_at <= :before_received_at AND (d.received_at, d.id) < (:before_received_at, :before_id))
        ORDER BY d.mishap DESC, d.received_at DESC, d.id DESC
        LIMIT (SELECT NULL::integer)  -- none, but it is planned for its first rows, and read only until the page is full
    ) d
    WHERE :handled_too OR (SELECT needs_attention FROM (@aftermath(d)) aftermath)
    ORDER BY d.mishap DESC, d.received_at DESC, d.id DESC
    LIMIT :limit
) found
ORDER BY received_at DESC, id DESC
LIMIT :limit;

-- name: causes_of_failures
-- It reads only so many of a tenant's failures of one status. If there are more, the statistics give their numbers.
WITH newest AS MATERIALIZED (
    SELECT d.* FROM unnest(:tenants::text[]) AS owner (tenant)
    CROSS JOIN unnest(:statuses::text[]::delivery_status[]) AS each (status)
    CROSS JOIN LATERAL (
        SELECT * FROM deliveries
        WHERE (tenant, mishap) = (owner.tenant, each.status) AND tenant <> ''
            AND received_at >= :since::timestamptz AND received_at < coalesce(:until::timestamptz, 'infinity')
        ORDER BY received_at DESC LIMIT :limit::integer + 1
    ) d
),
too_many AS (SELECT tenant, status::text FROM newest GROUP BY 1, 2 HAVING count(*) > :limit),
finest AS (
    SELECT span, date_trunc(span, :since, 'UTC') AS start FROM stats_horizons
    WHERE span = 'day' OR date_trunc(span, :since, 'UTC') > forgotten_to ORDER BY span = 'day' LIMIT 1
),
counts AS (
    SELECT d.tenant, d.status::text, d.reason, d.channel, d.provider, count(*) AS read, 0 AS summed,
        count(*) FILTER (WHERE needs_attention) AS need_attention, min(d.changed_at) AS first_at, max(d.changed_at) AS last_at
    FROM newest d CROSS JOIN LATERAL (@aftermath(d)) aftermath
    WHERE @sought_failure(d)
    GROUP BY 1, 2, 3, 4, 5
    UNION ALL
    SELECT s.tenant, too_many.status, s.reason, s.channel, s.provider, 0, s.count, 0, s.received_at, s.received_at
    FROM too_many CROSS JOIN finest CROSS JOIN LATERAL (
        SELECT tenant, nullif(scope, '') AS scope, kind, channel, nullif(provider, '') AS provider,
            nullif(reason, '') AS reason, greatest(at, :since) AS received_at, count
        FROM stats
        WHERE (tenant, span, measure, what) = (too_many.tenant, finest.span, 'delivery', too_many.status)
            AND at >= finest.start AND at < coalesce(:until, 'infinity') AND count > 0
        OFFSET 0
    ) s
    WHERE @sought_failure(s)
)
SELECT tenant, status, reason AS cause, channel, provider, greatest(sum(read), sum(summed))::bigint AS count,
    sum(need_attention)::bigint AS need_attention, min(first_at) AS first_at, max(last_at) AS last_at,
    (tenant, status) NOT IN (SELECT * FROM too_many) AS is_exact
FROM counts
GROUP BY 1, 2, 3, 4, 5
ORDER BY 7 DESC, 6 DESC, 1, 2, 3, 4, 5;

-- name: deliveries_by_id
SELECT tenant, received_at, id FROM deliveries
WHERE tenant <> '' AND id = ANY(:ids::bytea[]) AND (:tenant::text IS NULL OR tenant || '' = :tenant)
    AND (:scopes::text[] IS NULL OR scope = ANY(:scopes)) AND (:kinds::text[] IS NULL OR kind || '.' ^@ ANY(:kinds));

-- name: failures
SELECT d.*, aftermath.*,
    (SELECT count(DISTINCT started_at) FROM attempts WHERE (received_at, delivery_id) = (d.received_at, d.id))
        + coalesce(d.past_attempts, 0) AS attempts,
    (SELECT reason FROM suppressions s WHERE (s.endpoint, s.tenant, s.channel) = (d.endpoint, d.tenant, d.channel))
        AS suppressed_for,
    (SELECT at FROM preflights WHERE provider = d.provider AND passed) AS preflight_passed_at
FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (SELECT * FROM deliveries WHERE (received_at, id) = (asked.received_at, asked.id) LIMIT 1) d
CROSS JOIN LATERAL (@aftermath(d)) aftermath;

-- name: dismiss_failures
UPDATE deliveries d SET dismissed_at = :now
FROM (SELECT * FROM unnest(:refs::delivery_ref[]) ORDER BY received_at, id) asked
WHERE (d.received_at, d.id) = (asked.received_at, asked.id) AND d.status > 'sent' AND d.dismissed_at IS NULL;

-- name: note_preflights
INSERT INTO preflights SELECT *, :now FROM unnest(:provider::text[], :passed::boolean[])
ON CONFLICT (provider) DO UPDATE SET (passed, at) = (excluded.passed, excluded.at);

-- name: lost_pages
-- One snapshot has either the timer that considers what follows a page, or what came of that timer. Another page that is
-- still open will be looked at itself if it fails. A message in an inbox wakes nobody.
WITH pages AS MATERIALIZED (
    SELECT d.* FROM unnest(:refs::delivery_ref[]) asked
    CROSS JOIN LATERAL (
        SELECT * FROM deliveries WHERE (received_at, id, tenant) = (asked.received_at, asked.id, asked.tenant) LIMIT 1
    ) d
    WHERE d.status > 'sent'
),
reached AS (
    SELECT other.* FROM (SELECT received_at, array_agg(owner) AS owners FROM pages GROUP BY 1) arrival
    CROSS JOIN LATERAL (
        SELECT received_at, kind, event_id, owner FROM deliveries
        WHERE received_at = arrival.received_at AND owner || '' = ANY(arrival.owners)
            AND status <= 'sent' AND channel <> 'inbox'
        OFFSET 0
    ) other
)
SELECT DISTINCT ON (received_at, kind, event_id, coalesce(owner, id)) tenant, id, channel, coalesce(reason, status::text),
    ARRAY[link, decode(incident, 'hex')] && ARRAY(SELECT ids FROM timers WHERE kind IN ('link', 'incident') AND due_at <= :now)
FROM pages d
WHERE NOT EXISTS (
        SELECT FROM reached r WHERE (r.received_at, r.kind, r.event_id, r.owner) = (d.received_at, d.kind, d.event_id, d.owner)
    )
    AND NOT EXISTS (
        SELECT FROM deliveries WHERE incident = d.incident AND incident_serial >= d.incident_serial
            AND lane = 'page' AND status <= 'sent' AND channel <> 'inbox'
        OFFSET 0
    )
    AND (SELECT needs_attention FROM (@aftermath(d)) aftermath)
ORDER BY received_at, kind, event_id, coalesce(owner, id), changed_at DESC;
