-- name: open_circuits
INSERT INTO circuits AS known (provider, lane, opened_at, target, reason, probe_at, faulted)
SELECT :provider, :lane, :now, *
FROM unnest(:target::bytea[], :reason::text[], :probe_at::timestamptz[], :faulted::boolean[])
ORDER BY 4
ON CONFLICT (target, provider, lane) DO UPDATE
SET probe_at = greatest(known.probe_at, excluded.probe_at), faulted = known.faulted OR excluded.faulted
RETURNING reason, opened_at = :now AS is_new;

-- name: take_probe
-- Nobody else probes until this one reports, or until it must have died.
UPDATE circuits SET probe_at = :deadline WHERE id = :id AND (probe_at <= :now) IS TRUE RETURNING id;

-- name: give_back_probe
-- Unless something has put the next one off since.
UPDATE circuits SET probe_at = :now WHERE id = :id AND (probe_at = :deadline) IS TRUE;

-- name: probe_now
UPDATE circuits SET probe_at = :now WHERE probe_at > :now AND id = ANY(ARRAY(
    SELECT c.id FROM unnest(:refs::delivery_ref[]) asked
    CROSS JOIN LATERAL (SELECT * FROM deliveries WHERE (received_at, id) = (asked.received_at, asked.id) LIMIT 1) d
    JOIN circuits c ON c.target IN (d.destination, d.endpoint) AND (c.provider, c.lane) = (d.provider, d.lane)
));

-- name: fail_probe
UPDATE circuits SET probe_at = :probe_at, probes = probes + 1, faulted = faulted OR :faulted WHERE id = :id;

-- name: close_circuit
DELETE FROM circuits WHERE id = :id RETURNING id;

-- name: close_refusals
DELETE FROM circuits
WHERE (target, provider) = (:target, :provider) AND reason IN ('auth_config_error', 'egress_refused') RETURNING id;

-- name: free_stalled_work
UPDATE work SET circuit = NULL WHERE id = ANY(ARRAY(
    SELECT work.id FROM circuits JOIN work ON circuit = circuits.id
    WHERE circuits.provider = ANY(:providers::text[]) AND faulted FOR UPDATE OF work SKIP LOCKED
));

-- name: provider_circuits
SELECT provider, lane, reason, opened_at, target = :whole AS whole FROM circuits WHERE faulted ORDER BY opened_at;

-- name: forget_idle_circuits
DELETE FROM circuits WHERE id = ANY(ARRAY(
    SELECT id FROM circuits
    WHERE probe_at < :idle_since AND (SELECT id FROM work WHERE circuit = circuits.id LIMIT 1) IS NULL
    LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING id;

-- name: count_circuits
SELECT provider, lane, count(*) FROM circuits GROUP BY 1, 2;

-- part: circuit_reason
-- Of the open circuit that a delivery waits on, if any.
CASE WHEN @rows.status IN ('queued', 'retrying') THEN (
    SELECT reason FROM circuits c
    WHERE c.target IN (@rows.destination, @rows.endpoint) AND (c.provider, c.lane) = (@rows.provider, @rows.lane) LIMIT 1
) END
