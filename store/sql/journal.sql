-- name: add_to_journal
INSERT INTO journal AS old (tenant, name, shelf, change, at, people)
SELECT *, :at::timestamptz, :people::bytea[]
FROM unnest(:tenant::text[], :name::text[], :shelf::text[], :change::bytea[])
WHERE current_setting('tocsin.redoing', true) IS DISTINCT FROM 'on'
ORDER BY 2
ON CONFLICT (name) DO UPDATE SET
    at = greatest(excluded.at, old.at + interval '1 microsecond'), people = excluded.people, change = excluded.change,
    sequence = NULL, is_owed = false, number = excluded.number;

-- name: stop_adding_to_journal
SET LOCAL tocsin.redoing = 'on';

-- name: erase_from_journal
UPDATE journal SET
    people = array_replace(people, :person::bytea, ''::bytea),
    at = at + interval '1 microsecond', sequence = NULL, number = DEFAULT
WHERE name = ANY(ARRAY(SELECT name FROM journal WHERE tenant = :tenant AND people <> '{}' AND :person = ANY(people)));

-- name: empty_in_journal
UPDATE journal SET change = '', at = at + interval '1 microsecond', sequence = NULL, number = DEFAULT
WHERE name = ANY(:names::text[]);

-- name: journal_to_copy
SELECT name, shelf, tenant, at, people, change FROM journal WHERE sequence IS NULL ORDER BY number LIMIT :limit;

-- name: note_in_journal
-- If NATS has an earlier version after all, as when two workers copy at once, the row is copied again.
WITH differing AS (
    SELECT j.name, CASE WHEN j.at = copied.at THEN copied.sequence END AS sequence
    FROM unnest(:name::text[], :at::timestamptz[], :sequence::bigint[]) AS copied (name, at, sequence)
    CROSS JOIN LATERAL (
        SELECT * FROM journal
        WHERE name = copied.name AND at >= copied.at AND coalesce(sequence, 0) < copied.sequence
        FOR UPDATE SKIP LOCKED
    ) j
)
UPDATE journal SET sequence = differing.sequence FROM differing WHERE journal.name = differing.name;

-- name: note_journal_is_empty
UPDATE journal SET sequence = NULL WHERE sequence IS NOT NULL;

-- name: journal_times
SELECT name, at FROM journal WHERE name = ANY(:names::text[]);

-- name: take_from_journal
-- One that it has already has only lost a person to an erasure, and is not owed a second time.
INSERT INTO journal AS old
SELECT name, shelf, tenant, at, people, change, sequence, is_owed FROM unnest(:rows::journal[]) ORDER BY name
ON CONFLICT (name) DO UPDATE SET
    at = excluded.at, people = excluded.people, change = excluded.change, sequence = excluded.sequence
WHERE old.at < excluded.at
RETURNING name;

-- name: owed_by_journal
SELECT at, name FROM journal WHERE is_owed AND at > :after AND at <= :until ORDER BY at, sequence;

-- name: owed_before_entry
SELECT name FROM journal
WHERE name > :family AND name < :family || '~' AND is_owed IS TRUE
    AND (at, sequence) < (SELECT at, sequence FROM journal WHERE name = :name)
ORDER BY at, sequence;

-- name: lock_owed_entry
SELECT name, shelf, tenant, at, people, change FROM journal WHERE name = :name AND is_owed FOR UPDATE;

-- name: settle_owed_entry
UPDATE journal SET is_owed = false WHERE name = :name;

-- name: oldest_in_journal
-- Only those that have been read back, or one would seem to be lacking.
SELECT sequence, at FROM journal WHERE shelf = :shelf AND sequence <= (SELECT read_up_to FROM journal_place)
ORDER BY sequence LIMIT :limit;

-- name: trim_journal
DELETE FROM journal WHERE shelf = :shelf AND sequence <= :last;

-- name: journal_place
SELECT created_at, read_up_to FROM journal_place;

-- name: move_journal_place
UPDATE journal_place SET (created_at, read_up_to) = (:created_at, :read_up_to)
WHERE (created_at, read_up_to) IS NOT DISTINCT FROM (:was_created_at::timestamptz, :was_read_up_to::bigint);
