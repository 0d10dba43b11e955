-- name: incarnation
SELECT pg_postmaster_start_time(), (SELECT oid FROM pg_database WHERE datname = current_database()),
    to_regclass('pulse')::oid;

-- name: pulse
-- One statement, since a recovery and the count that hides its cause are committed together.
SELECT installation, count, beat,
    (SELECT id FROM tasks WHERE due_at IS NOT NULL AND type || '' = 'recovery' ORDER BY number + 0 LIMIT 1),
    (SELECT coalesce(max(revision), 0) FROM catalogue_revisions)
FROM pulse;

-- name: revision_at
SELECT coalesce(max(revision), 0) FROM tenant_revisions WHERE created_at <= :at;

-- name: latest_items
SELECT i.tenant, i.section, i.key, revision, sealed
FROM unnest(:tenant::text[], :section::text[], :key::bytea[]) AS n (tenant, section, key)
CROSS JOIN LATERAL (
    SELECT * FROM catalogue_items WHERE (tenant, section, key) = (n.tenant, n.section, n.key) AND is_latest LIMIT 1
) i
WHERE NOT is_removed;

-- name: count_pulse
UPDATE pulse SET count = :count, beat = :beat WHERE count = :before RETURNING count;

-- name: lift_position_floor
UPDATE position_floor SET floor = greatest(floor, extract(epoch FROM :now::timestamptz) * 1000000);

-- name: known_dead_letters
SELECT sequence FROM unnest(:stored_at::timestamptz[], :sequence::bigint[]) AS asked (stored_at, sequence)
WHERE EXISTS (
    SELECT FROM dead_letters d WHERE (d.stored_at, d.sequence, d.stream) = (asked.stored_at, asked.sequence, :stream)
);

-- name: work_after
SELECT id, tenant, received_at, deliveries FROM work WHERE id > :after ORDER BY id LIMIT :limit;

-- name: unfinished_broadcasts
SELECT number FROM broadcasts WHERE status IN ('scheduled', 'queued', 'running') ORDER BY number;

-- name: unfinished_tasks
SELECT id FROM tasks WHERE due_at IS NOT NULL AND type || '' = :type;

-- name: callers_granted_before
SELECT caller FROM grants WHERE tenant = :tenant AND created_at < :before FOR UPDATE;

-- name: lift_again
DELETE FROM suppressions WHERE endpoint = ANY(:endpoint::bytea[])
    AND (endpoint, tenant, channel) IN (SELECT * FROM unnest(:endpoint::bytea[], :tenant::text[], :channel::text[]));

-- name: suppress_again
INSERT INTO suppressions SELECT * FROM unnest(:rows::suppressions[]);

-- name: name_suppressed_addresses
UPDATE suppressions s
SET sealed = coalesce((SELECT sealed FROM deliveries WHERE id = s.delivery_id AND tenant <> '' LIMIT 1), s.sealed)
WHERE since >= :since;

-- name: open_deliveries_of_incident
SELECT tenant, received_at, id FROM deliveries WHERE incident = :incident AND status < 'sent';

-- name: open_deliveries_received
SELECT tenant, received_at, id FROM deliveries
WHERE tenant <> '' AND tenant = :tenant AND received_at = :received_at AND event_id = ANY(:event_ids::text[])
    AND status < 'sent';

-- name: add_resends_in_doubt
-- One that follows another has its address and message. If that one is open, it is in doubt itself.
WITH added AS (
    INSERT INTO deliveries (
        received_at, id, sealed, kind, event_id, scope, channel, lane, provider, rule, action, template, follows, replay,
        due_at, tenant, changed_at, planned_at, revision, status, mishap, reason, detail, ordered,
        owner, endpoint, destination, message_id, instead_of, incident, incident_serial
    )
    SELECT made.*, :tenant, :at::timestamptz, :at::timestamptz, (SELECT max(revision) FROM catalogue_revisions),
        'unknown', 'unknown', :reason, :detail, false,
        earlier.owner, coalesce(earlier.endpoint, ''), coalesce(earlier.destination, ''), earlier.message_id,
        earlier.instead_of, earlier.incident, earlier.incident_serial
    FROM unnest(
        :received_at::timestamptz[], :id::bytea[], :sealed::bytea[], :kind::text[], :event_id::text[], :scope::text[],
        :channel::text[], :lane::text[], :provider::text[], :rule::text[], :action::text[], :template::text[],
        :follows::bytea[], :replay::text[], :due_at::timestamptz[]
    ) AS made (
        received_at, id, sealed, kind, event_id, scope, channel, lane, provider, rule, action, template, follows
    )
    LEFT JOIN LATERAL (
        SELECT * FROM deliveries WHERE (received_at, id) = (made.received_at, made.follows) LIMIT 1
    ) earlier ON true
    WHERE made.follows IS NULL OR earlier.status >= 'sent'
    ON CONFLICT DO NOTHING
    RETURNING received_at
),
noted AS (@note_slices(added))
SELECT count(*) FROM added;

-- name: await_resends
INSERT INTO awaited_resends SELECT :entry, :tenant, * FROM unnest(:kind::text[], :event_id::text[], :resend::text[]);

-- name: take_awaited_resends
DELETE FROM awaited_resends WHERE event_id = ANY(:event_id::text[]) AND tenant = :tenant
    AND (kind, event_id) IN (SELECT * FROM unnest(:kind::text[], :event_id))
RETURNING resend;

-- name: dead_letters_among
SELECT id FROM dead_letters WHERE id = ANY(:ids::bytea[]);

-- name: warn_of_dead_letter
UPDATE dead_letters SET detail = concat_ws('; ', replace(detail, '; ' || :warning, ''), :warning::text)
WHERE id = :id RETURNING id;
