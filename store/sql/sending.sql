-- Here and in the other files, LATERAL with a LIMIT makes the planner look each row of a batch up by its key,
-- and an update's batch is sorted so that workers lock rows in one order.

-- name: claim
WITH claimed AS (
    UPDATE deliveries d SET status = 'sending', worker = :worker, changed_at = :now
    FROM (SELECT * FROM unnest(:refs::delivery_ref[]) ORDER BY received_at, id) asked
    WHERE (d.received_at, d.id, d.tenant) = (asked.received_at, asked.id, asked.tenant)
        AND d.provider = :provider AND d.status IN ('queued', 'retrying')
        AND d.due_at <= :now AND (d.expires_at IS NULL OR d.expires_at > :now)
        AND (NOT EXISTS (SELECT FROM circuits) OR d.id = ANY(:probes::bytea[]) OR NOT EXISTS (
            SELECT FROM circuits c
            WHERE c.target IN (d.destination, d.endpoint) AND (c.provider, c.lane) = (d.provider, d.lane)
        ))
        AND (NOT EXISTS (SELECT FROM suppressions) OR NOT EXISTS (
            SELECT FROM suppressions s WHERE (s.endpoint, s.tenant, s.channel) = (d.endpoint, d.tenant, d.channel)
        ))
        AND (NOT EXISTS (SELECT FROM pauses) OR pause_of(d) IS NULL)
        AND NOT (d.ordered AND out_of_turn(d.id))
    RETURNING d.received_at, d.id, d.tenant, d.channel, d.owner, d.endpoint, d.sealed, d.message_id, d.ordered,
        d.revision, d.lane, d.incident, d.incident_serial, coalesce(d.released_at, d.planned_at) AS queued_at
)
SELECT id, received_at, channel, endpoint, sealed, message_id,
    -- A message that several share comes with only one of them.
    CASE WHEN row_number() OVER (PARTITION BY received_at, message_id) = 1 THEN coalesce(
        (SELECT sealed FROM messages m WHERE (m.received_at, m.id) = (claimed.received_at, claimed.message_id)),
        latest_message(received_at, message_id)
    ) END,
    CASE WHEN ordered AND :threads THEN (
        SELECT thread FROM turns JOIN threads USING (line) WHERE turns.delivery_id = claimed.id AND provider = :provider
    ) END,
    -- The margin is for clocks that differ, and for a choice that was being committed while the router read.
    revision < (SELECT max(revision) FROM catalogue_revisions) OR EXISTS (SELECT FROM preferences) AND EXISTS (
        SELECT FROM preferences p
        WHERE p.subject IN (claimed.endpoint, claimed.owner) AND p.tenant = claimed.tenant
            AND p.changed_at > claimed.received_at - interval '1 minute'
    ),
    -- An ack cancels what is waiting. This is for a fallback, or a copy for a new address, that was made afterwards.
    incident_serial IS NOT NULL AND incident_serial < (
        SELECT CASE lane WHEN 'page' THEN pages_from ELSE told_from END FROM incidents WHERE id = claimed.incident
    ),
    queued_at
FROM claimed;

-- name: standings
SELECT d.id, d.status::text, d.due_at, d.expires_at, d.worker, d.changed_at,
    (SELECT lease_until FROM workers WHERE id = d.worker) AS lease_until,
    circuit.id AS circuit, circuit.probes, circuit.probe_at, circuit.target = d.destination AS whole,
    circuit.faulted, circuit.reason, line.ahead, line.moves_at,
    (SELECT reason FROM suppressions s WHERE (s.endpoint, s.tenant, s.channel) = (d.endpoint, d.tenant, d.channel))
        AS suppressed_for,
    CASE WHEN d.expires_at <= :now THEN (
        SELECT bool_or(result = 'unknown_after_write') FROM attempts
        WHERE (received_at, delivery_id) = (d.received_at, d.id)
    ) END AS in_doubt,
    d.pause
FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (
    SELECT *, CASE WHEN EXISTS (SELECT FROM pauses) THEN pause_of(deliveries) END AS pause
    FROM deliveries WHERE (received_at, id, tenant) = (asked.received_at, asked.id, asked.tenant) LIMIT 1
) d
LEFT JOIN LATERAL (
    SELECT id, probes, probe_at, target, faulted, reason FROM circuits c
    WHERE c.target IN (d.destination, d.endpoint) AND (c.provider, c.lane) = (d.provider, d.lane)
    ORDER BY probe_at - d.due_at DESC LIMIT 1
) circuit ON true
LEFT JOIN LATERAL (
    -- For one that is out of turn: how many are ahead, and when the first of them are due.
    SELECT count(*) AS ahead, max(
        CASE WHEN earlier.place = 1 THEN (
            -- A probe under way sets `probe_at` far ahead, and may well end sooner.
            SELECT greatest(e.due_at, (
                SELECT least(c.probe_at, :now::timestamptz + interval '1 second') FROM circuits c
                WHERE c.target IN (e.destination, e.endpoint) AND (c.provider, c.lane) = (e.provider, e.lane) LIMIT 1
            )) FROM deliveries e WHERE (e.received_at, e.id) = (earlier.received_at, earlier.delivery_id)
        ) END
    ) AS moves_at
    FROM turns mine
    CROSS JOIN unnest(enum_range(NULL::phase)) AS each (phase)
    CROSS JOIN LATERAL (
        SELECT received_at, delivery_id, row_number() OVER (ORDER BY happened_at, sequence) AS place FROM turns
        WHERE (line, phase) = (mine.line, each.phase) AND (happened_at, sequence) < (mine.happened_at, mine.sequence)
        ORDER BY happened_at, sequence LIMIT 100
    ) earlier
    WHERE mine.delivery_id = d.id AND d.ordered AND out_of_turn(d.id)
) line ON true
WHERE d.provider = :provider AND d.status IN ('queued', 'retrying', 'sending');

-- name: histories
SELECT asked.id, history.*, EXISTS (
    SELECT FROM deliveries WHERE (received_at, id) = (asked.received_at, asked.id) AND starts_with(kind, :reply_prefix)
    OFFSET 0
)
FROM unnest(:refs::delivery_ref[]) asked
CROSS JOIN LATERAL (
    SELECT count(*) FILTER (WHERE counted), count(*) FILTER (WHERE result = 'unknown_after_write')
    FROM attempts WHERE (received_at, delivery_id, tenant) = (asked.received_at, asked.id, asked.tenant)
) history;

-- name: record
-- Only the claim that a change names can end that claim. But an acceptance is a fact, however late: it settles
-- a delivery that is still open or unknown. Running this twice changes nothing more.
WITH changes AS (SELECT * FROM unnest(:changes::delivery_change[]) ORDER BY received_at, id),
moved AS (
    UPDATE deliveries d
    SET status = c.status, mishap = mishap_of(c.status), reason = c.reason, detail = c.detail, due_at = coalesce(c.due_at, d.due_at),
        expires_at = least(c.expires_at, d.expires_at), worker = NULL, changed_at = :now
    FROM changes c
    WHERE (d.received_at, d.id, d.tenant) = (c.received_at, c.id, c.tenant) AND CASE
        WHEN c.status = 'sent' THEN d.status < 'sent' OR d.status = 'unknown'
        WHEN c.holder IS NULL THEN d.status IN ('queued', 'retrying')
        ELSE (d.worker, d.changed_at) = (c.holder, c.claimed_at)
    END
    RETURNING d.tenant, d.received_at, d.id, d.lane, d.status, d.ordered, d.changed_at, d.due_at, outcome_of(d) AS outcome
),
told AS (@add_outcomes(moved)),
noted AS (@note_slices(changes)),
appended AS (
    -- An attempt of our own happened, whatever became of its claim. Another's is only presumed.
    INSERT INTO attempts
    SELECT received_at, coalesce(claimed_at, finished_at), finished_at, counted, id, tenant, :provider, result, attempt_detail,
        external_id
    FROM changes
    WHERE result IS NOT NULL AND (holder = :worker OR id IN (SELECT id FROM moved))
    ON CONFLICT DO NOTHING
),
turns_ended AS (
    DELETE FROM turns
    WHERE delivery_id = ANY(ARRAY(SELECT id FROM moved WHERE ordered AND status >= 'sent'))
),
sent_back AS (
    INSERT INTO timers (due_at, kind, tenant, received_at, ids)
    SELECT greatest(:now, due_at), CASE lane WHEN 'page' THEN 'release page' ELSE 'release' END, tenant, received_at, id
    FROM moved WHERE status = 'scheduled'
)
SELECT ARRAY(
    SELECT id FROM changes WHERE (SELECT count(*) FROM moved) < cardinality(:changes) EXCEPT SELECT id FROM moved
) AS unmoved;

-- name: keep_threads
WITH said AS (
    SELECT turns.line, turns.tenant, turns.received_at, said.id, said.thread
    FROM unnest(:id::bytea[], :thread::text[]) AS said (id, thread) JOIN turns ON delivery_id = said.id
),
ended AS (
    DELETE FROM threads WHERE provider = :provider AND line = ANY(ARRAY(SELECT line FROM said WHERE thread IS NULL))
)
INSERT INTO threads
SELECT DISTINCT ON (line) line, :provider, tenant, received_at, thread, id FROM said WHERE thread IS NOT NULL
ORDER BY line, received_at DESC
ON CONFLICT (line, provider) DO UPDATE
SET thread = excluded.thread, received_at = excluded.received_at, delivery_id = excluded.delivery_id;

-- name: renew_lease
INSERT INTO workers VALUES (:worker, :until) ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until;

-- name: end_lease
DELETE FROM workers WHERE id = :worker;

-- name: forget_dead_workers
DELETE FROM workers WHERE id = ANY(ARRAY(
    SELECT id FROM workers WHERE lease_until < :now LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING id;

-- name: lock_usage
INSERT INTO provider_usage AS known VALUES (:provider, NULL)
ON CONFLICT (provider) DO UPDATE SET usage = known.usage
RETURNING usage;

-- name: live_workers
SELECT id FROM workers WHERE lease_until > :now;

-- name: save_usage
UPDATE provider_usage SET usage = :usage WHERE provider = :provider;
