-- name: use_nonces
INSERT INTO nonces SELECT unnest(:nonces::bytea[]), :now ON CONFLICT DO NOTHING RETURNING nonce;

-- name: keep_receipts
INSERT INTO arriving_receipts (arrived_at, due_at, provider, fate, external_id, detail, received_at, delivery_id)
SELECT :now, :now, * FROM unnest(
    :provider::text[], :fate::text[], :external_id::text[], :detail::text[], :received_at::timestamptz[], :id::bytea[]
);

-- part: receipts_due
FROM arriving_receipts WHERE due_at <= :now ORDER BY due_at

-- name: due_receipts
-- A provider can only speak of what was sent through it.
SELECT r.id, r.provider, r.fate, r.external_id, r.detail, r.arrived_at, sent.*
FROM (SELECT * @receipts_due() LIMIT :limit FOR UPDATE SKIP LOCKED) r
LEFT JOIN LATERAL (
    (SELECT tenant, received_at, delivery_id FROM attempts
     WHERE (received_at, delivery_id, provider) = (r.received_at, r.delivery_id, r.provider) LIMIT 1)
    UNION ALL
    (SELECT tenant, received_at, delivery_id FROM attempts
     WHERE r.delivery_id IS NULL AND (external_id, provider) = (r.external_id, r.provider)
     ORDER BY started_at DESC LIMIT 1)
    LIMIT 1
) sent ON true
ORDER BY r.id;

-- name: postpone_receipts
UPDATE arriving_receipts SET due_at = (:due_at::timestamptz[])[array_position(:id::bigint[], id)] WHERE id = ANY(:id);

-- name: forget_receipts
DELETE FROM arriving_receipts WHERE id = ANY(:ids::bigint[]);

-- name: receipt_histories
SELECT asked.id,
    ARRAY(SELECT (provider, external_id, fate) FROM receipts WHERE (received_at, delivery_id) = (asked.received_at, asked.id)),
    ARRAY(
        SELECT (provider, external_id) FROM attempts
        WHERE (received_at, delivery_id, result) = (asked.received_at, asked.id, 'accepted')
    )
FROM unnest(:refs::delivery_ref[]) asked;

-- name: append_receipts
INSERT INTO receipts SELECT * FROM unnest(:rows::receipts[]);

-- name: forget_nonces
DELETE FROM nonces WHERE nonce = ANY(ARRAY(
    SELECT nonce FROM nonces WHERE seen_at < :before LIMIT :limit FOR UPDATE SKIP LOCKED
))
RETURNING nonce;

-- name: suppress
INSERT INTO suppressions
SELECT d.endpoint, d.tenant, d.channel, asked.reason, :now, d.event_id, d.id, d.sealed
FROM unnest(:tenant::text[], :received_at::timestamptz[], :id::bytea[], :reason::text[])
    AS asked (tenant, received_at, id, reason)
CROSS JOIN LATERAL (
    SELECT * FROM deliveries WHERE (received_at, id, tenant) = (asked.received_at, asked.id, asked.tenant) LIMIT 1
) d
WHERE d.endpoint <> ''  -- it has been erased
ORDER BY 1, 2, 3
ON CONFLICT DO NOTHING
RETURNING tenant, endpoint, channel, reason, event_id, delivery_id;

-- name: lift_suppressions
WITH lifted AS (
    DELETE FROM suppressions WHERE endpoint = ANY(:endpoints::bytea[]) AND (:tenant::text IS NULL OR tenant = :tenant)
        AND (:channel::text IS NULL OR channel = :channel)
    RETURNING *
),
kept AS (INSERT INTO former_suppressions SELECT tenant, endpoint, channel, since, :now FROM lifted ON CONFLICT DO NOTHING)
SELECT tenant, endpoint, channel FROM lifted;

-- name: suppressed_among
SELECT tenant, channel, endpoint FROM suppressions WHERE endpoint = ANY(:endpoints::bytea[]);
