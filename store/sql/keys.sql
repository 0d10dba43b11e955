-- name: note_key_in_use
-- It writes nothing unless that is news.
INSERT INTO keys_used SELECT :id::text WHERE NOT EXISTS (SELECT FROM keys_used WHERE id = :id AND honoured_until IS NULL)
ON CONFLICT (id) DO UPDATE SET honoured_until = NULL, is_cleared = false;

-- name: note_worker_keys
INSERT INTO worker_keys SELECT id, :name, :keys FROM workers WHERE id = :worker ON CONFLICT DO NOTHING;

-- name: keys_used
SELECT id, honoured_until, is_cleared FROM keys_used ORDER BY id;

-- name: keys_of_workers
SELECT name, keys FROM worker_keys JOIN workers ON id = worker WHERE lease_until > :now ORDER BY name;

-- name: retire_keys
-- An approval's link works for as long as that is pending. Its timer says until when.
UPDATE keys_used SET honoured_until = greatest(:until, (
    SELECT max(due_at) FROM timers WHERE kind = 'approval'
        AND EXISTS (SELECT FROM approvals WHERE incident = encode(timers.ids, 'hex') AND status || '' = 'pending' OFFSET 0)
))
WHERE id <> :but AND honoured_until IS NULL;

-- name: clear_keys
UPDATE keys_used SET is_cleared = id <> ALL(:but::text[]) WHERE honoured_until IS NOT NULL;

-- name: lock_rotations
SELECT pg_advisory_xact_lock(hashtext('tocsin rotations'));

-- name: database_time
SELECT clock_timestamp();

-- name: has_older_transaction
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = current_setting('application_name')
        AND xact_start < :moment AND pid <> pg_backend_pid()
);

-- name: estimated_rows
SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint
FROM unnest(:tables::text[]) AS asked (name)
CROSS JOIN LATERAL (
    SELECT name::regclass::oid UNION ALL SELECT inhrelid FROM pg_inherits WHERE inhparent = name::regclass
) part (id)
JOIN pg_class ON oid = part.id AND relkind = 'r';

-- name: primary_key
SELECT attname::text, format_type(atttypid, NULL)
FROM pg_index CROSS JOIN unnest(indkey) WITH ORDINALITY AS part (number, place)
JOIN pg_attribute ON (attrelid, attnum) = (indrelid, part.number)
WHERE indrelid = :table::text::regclass AND indisprimary
ORDER BY place;

-- The last two are for any sealed column. store/resealing.py fills in the braces.

-- name: values_to_reseal
-- The next rows, up to a number and a size. Only a value under another key is read in full.
SELECT place, bound_to, CASE WHEN size > 0 THEN value END FROM (
    SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS ahead FROM (
        SELECT ROW({key}) AS place, ROW({bound_to}) AS bound_to, {column} AS value,
            CASE WHEN substring({column} FOR length(:prefix::bytea)) <> :prefix THEN length({column}) ELSE 0 END AS size
        FROM {table} WHERE {after} ORDER BY {key} LIMIT :limit
    ) next
) counted
WHERE ahead < :bytes;

-- name: swap_values
-- It passes over a row that is locked, so it waits for none, and one whose value has changed: no two have one header.
-- Each trigger on these tables is for other columns, but for `append_only`, which the setting lets it pass.
WITH allowed AS MATERIALIZED (SELECT set_config('tocsin.purging', 'on', true)),
free AS MATERIALIZED (
    SELECT asked.* FROM allowed, unnest(:header::bytea[], :value::bytea[], {arrays}) AS asked (old_header, new_value, {key})
    CROSS JOIN LATERAL (
        SELECT FROM {table}
        WHERE ({key}) = ({asked_key}) AND substring({column} FOR length(asked.old_header)) = asked.old_header
        FOR NO KEY UPDATE SKIP LOCKED
    ) locked
)
UPDATE {table} own SET {column} = asked.new_value FROM free asked WHERE ({own_key}) = ({asked_key})
RETURNING 1;
