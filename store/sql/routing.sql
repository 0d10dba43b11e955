-- name: remember_identities
-- Returns those that are new. Sorted, so two routers with the same events wait in turn and cannot deadlock.
INSERT INTO event_identities (event_id, tenant, kind, received_at, fingerprint)
SELECT event_id, tenant, kind, :now, fingerprint
FROM unnest(:event_id::text[], :tenant::text[], :kind::text[], :fingerprint::bytea[])
    AS arrived (event_id, tenant, kind, fingerprint)
ORDER BY event_id COLLATE "C", tenant COLLATE "C", kind COLLATE "C"
ON CONFLICT DO NOTHING
RETURNING tenant, kind, event_id;

-- name: known_identities
SELECT known.tenant, known.kind, known.event_id, known.received_at, known.fingerprint
FROM unnest(:event_id::text[], :tenant::text[], :kind::text[]) AS asked (event_id, tenant, kind)
CROSS JOIN LATERAL (
    SELECT * FROM event_identities WHERE (event_id, tenant, kind) = (asked.event_id, asked.tenant, asked.kind) LIMIT 1
) known;

-- name: resolves
SELECT key, sealed FROM resolves WHERE key = ANY(:keys::bytea[]);

-- name: remember_resolves
INSERT INTO resolves AS known (key, tenant, happened_at, sequence, sealed, seen_at)
SELECT *, :now FROM unnest(
    :key::bytea[], :tenant::text[], :happened_at::timestamptz[], :sequence::bigint[], :sealed::bytea[]
)
ORDER BY 1
ON CONFLICT (key) DO UPDATE
SET happened_at = excluded.happened_at, sequence = excluded.sequence, seen_at = excluded.seen_at, sealed = excluded.sealed
WHERE (excluded.happened_at, excluded.sequence) > (known.happened_at, known.sequence);

-- name: add_events
-- A redelivered message finds its own row here, and adds nothing.
INSERT INTO events (
    received_at, stream, sequence, stored_at, tenant, kind, event_id, scope, severity, outcome, sealed, revision
)
SELECT *, :revision FROM unnest(
    :received_at::timestamptz[], :stream::text[], :sequence::bigint[], :stored_at::timestamptz[],
    :tenant::text[], :kind::text[], :event_id::text[], :scope::text[], :severity::text[], :outcome::text[],
    :sealed::bytea[]
)
ON CONFLICT DO NOTHING;

-- name: add_deliveries
WITH their_messages AS (
    INSERT INTO messages (received_at, id, tenant, sealed)
    SELECT :now, * FROM unnest(:message::bytea[], :message_tenant::text[], :message_sealed::bytea[])
)
INSERT INTO deliveries (
    received_at, changed_at, id, tenant, kind, event_id, scope, channel, lane, provider, rule, template,
    status, reason, detail, due_at, expires_at, endpoint, destination, message_id, ordered, sealed
)
SELECT :now, :now, * FROM unnest(
    :id::bytea[], :tenant::text[], :kind::text[], :event_id::text[], :scope::text[], :channel::text[],
    :lane::text[], :provider::text[], :rule::text[], :template::text[], :status::text[]::delivery_status[],
    :reason::text[], :detail::text[], :due_at::timestamptz[], :expires_at::timestamptz[], :endpoint::bytea[],
    :destination::bytea[], :message_id::bytea[], :ordered::boolean[], :sealed::bytea[]
);

-- name: add_turns
INSERT INTO turns (delivery_id, tenant, line, resolved, happened_at, sequence)
SELECT * FROM unnest(
    :delivery_id::bytea[], :tenant::text[], :line::bytea[], :resolved::boolean[], :happened_at::timestamptz[],
    :sequence::bigint[]
);

-- name: add_dead_letters
INSERT INTO dead_letters (received_at, stream, consumer, sequence, stored_at, tenant, kind, event_id, reason, detail, sealed)
SELECT :now, * FROM unnest(
    :stream::text[], :consumer::text[], :sequence::bigint[], :stored_at::timestamptz[], :tenant::text[], :kind::text[],
    :event_id::text[], :reason::text[], :detail::text[], :sealed::bytea[]
)
ON CONFLICT DO NOTHING;
