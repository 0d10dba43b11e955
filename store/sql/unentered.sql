-- name: note_unentered
INSERT INTO unentered_events SELECT * FROM unnest(:rows::unentered_events[]) ON CONFLICT DO NOTHING;

-- name: first_unentered
SELECT asked.number, known.stream, known.sequence
FROM unnest(:event_id::text[], :kind::text[]) WITH ORDINALITY AS asked (event_id, kind, number)
CROSS JOIN LATERAL (
    SELECT stream, sequence FROM unentered_events WHERE (replay, event_id, kind) = (:replay, asked.event_id, asked.kind) LIMIT 1
) known;

-- name: unentered_sequels
-- The latest of each key and status.
SELECT asked.key, each.status, latest.*
FROM unnest(:keys::bytea[]) AS asked (key) CROSS JOIN unnest('{acknowledged, resolved}'::text[]) AS each (status)
CROSS JOIN LATERAL (
    SELECT happened_at, sequence FROM unentered_events WHERE (replay, key, status) = (:replay, asked.key, each.status)
    ORDER BY happened_at DESC, sequence DESC LIMIT 1
) latest;

-- name: unentered_withdrawals
SELECT found.* FROM unnest(:event_ids::text[]) AS asked (id)
CROSS JOIN LATERAL (
    SELECT withdrawn_id, withdrawn_kind, kind, event_id, scope, reason FROM unentered_events
    WHERE (replay, withdrawn_id) = (:replay, asked.id) OFFSET 0
) found;
