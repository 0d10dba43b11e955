-- name: add_timers
INSERT INTO timers (due_at, kind, tenant, received_at, ids, weight, held_for, revision, tally)
SELECT * FROM unnest(
    :due_at::timestamptz[], :kind::text[], :tenant::text[], :received_at::timestamptz[], :ids::bytea[],
    :weight::integer[], :held_for::text[], :revision::integer[], :tally::bytea[]
);

-- name: take_due_timers
-- Other schedulers skip them meanwhile.
DELETE FROM timers WHERE id = ANY(ARRAY(
    SELECT id FROM (
        SELECT id, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) - weight AS ahead FROM (
            SELECT id, weight FROM timers WHERE kind = :kind AND due_at <= :now
            ORDER BY due_at LIMIT :limit::integer FOR UPDATE SKIP LOCKED
        ) locked
    ) counted WHERE ahead < :limit
))
RETURNING due_at, kind, tenant, received_at, ids, weight;

-- name: put_off_oldest_timer
UPDATE timers SET due_at = :until
WHERE id = (SELECT id FROM timers WHERE kind = :kind AND due_at <= :now ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING id;

-- name: wake_inhibited
-- One that is locked is being fired, by a job that will wait for our lock on its tenant.
UPDATE timers SET due_at = least(due_at, :now), held_for = NULL, tally = NULL
WHERE id = ANY(ARRAY(SELECT id FROM timers WHERE tally = ANY(:tallies::bytea[]) FOR UPDATE SKIP LOCKED));

-- name: wake_outdated_holds
-- Steps from one tenant's kind of hold to the next, so the cost does not grow with the number of holds.
-- A change to inhibitions counts once their sources have been found, or that has taken ten seconds.
WITH RECURSIVE tour AS (
    (SELECT tenant, held_for FROM timers WHERE held_for IS NOT NULL ORDER BY 1, 2 LIMIT 1)
    UNION ALL
    SELECT next.* FROM tour CROSS JOIN LATERAL (
        SELECT tenant, held_for FROM timers
        WHERE held_for IS NOT NULL AND (tenant, held_for) > (tour.tenant, tour.held_for) ORDER BY 1, 2 LIMIT 1
    ) next
)
UPDATE timers SET due_at = least(due_at, :now), held_for = NULL, tally = NULL
WHERE id = ANY(ARRAY(
    SELECT outdated.id FROM tour
    CROSS JOIN LATERAL (
        SELECT max((
            SELECT max(revision) FROM catalogue_items i
            WHERE (i.section, i.tenant) = (basis.section, tour.tenant) AND i.section <> 'people'
        )) AS revision
        FROM unnest(:reason::text[], :section::text[]) AS basis (reason, section)
        WHERE basis.reason = tour.held_for AND (basis.section <> 'inhibitions' OR NOT EXISTS (
            SELECT FROM source_searches JOIN tenant_revisions USING (tenant, revision)
            WHERE tenant = tour.tenant AND created_at > :now::timestamptz - interval '10 seconds'
        ))
    ) changed
    CROSS JOIN LATERAL (
        SELECT id FROM timers WHERE (tenant, held_for) = (tour.tenant, tour.held_for) AND revision < changed.revision
        LIMIT :limit FOR UPDATE SKIP LOCKED
    ) outdated
    LIMIT :limit
))
RETURNING id;
