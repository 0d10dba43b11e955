-- name: lock_schema
-- Held while tables or partitions change, so workers can start together.
SELECT pg_advisory_xact_lock(hashtext('tocsin schema'));

-- name: create_migrations_table
CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, checksum text NOT NULL);

-- name: has_migrations_table
SELECT to_regclass('migrations') IS NOT NULL;

-- name: applied_migrations
SELECT name, checksum FROM migrations ORDER BY name;

-- name: record_migration
INSERT INTO migrations VALUES (:name, :checksum);

-- name: partitions
SELECT inhrelid::regclass::text AS name FROM pg_inherits;

-- name: hash_key
SELECT sealed FROM secrets WHERE name = 'hash key';

-- name: offer_hash_key
INSERT INTO secrets VALUES ('hash key', :sealed) ON CONFLICT DO NOTHING;

-- name: source_start
INSERT INTO source_starts AS known VALUES (:source, :stream, :now)
ON CONFLICT (source, stream) DO UPDATE SET started_at = known.started_at
RETURNING started_at;

-- name: end_stalled_sessions
-- idle_in_transaction_session_timeout misses a client that froze part way through a statement's messages.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND application_name = 'tocsin' AND state = 'active'
    AND wait_event IN ('ClientRead', 'ClientWrite')
    AND clock_timestamp() - state_change > current_setting('idle_in_transaction_session_timeout')::interval
    AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock');

-- name: mend_search_path
-- pg_dump and pg_restore empty it, and a pooler lends their session to others. NULL stands for the default.
SELECT set_config('search_path', NULL, true) WHERE current_setting('search_path') = '';

-- name: own_statement_names
SELECT ARRAY(SELECT name FROM pg_prepared_statements WHERE statement = current_query());
