-- name: open_circuits
INSERT INTO circuits AS known (provider, lane, opened_at, target, reason, probe_at)
SELECT :provider, :lane, :now, * FROM unnest(:target::bytea[], :reason::text[], :probe_at::timestamptz[])
ORDER BY 4
ON CONFLICT (target, provider, lane) DO UPDATE SET probe_at = greatest(known.probe_at, excluded.probe_at)
RETURNING reason, opened_at = :now AS is_new;

-- name: take_probe
-- Nobody else probes until this one reports, or until it must have died.
UPDATE circuits SET probe_at = :deadline WHERE id = :id AND (probe_at <= :now) IS TRUE RETURNING id;

-- name: fail_probe
UPDATE circuits SET probe_at = :probe_at, probes = probes + 1 WHERE id = :id;

-- name: close_circuit
DELETE FROM circuits WHERE id = :id RETURNING id;

-- name: forget_idle_circuits
DELETE FROM circuits WHERE id = ANY(ARRAY(
    SELECT id FROM circuits
    WHERE probe_at < :idle_since AND (SELECT id FROM work WHERE circuit = circuits.id LIMIT 1) IS NULL
    LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING id;

-- name: count_circuits
SELECT provider, lane, count(*) FROM circuits GROUP BY 1, 2;
