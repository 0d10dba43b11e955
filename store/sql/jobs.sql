-- name: take_job_turn
-- Returns a row to one caller in each period. A clock that was set back must not stop the job.
INSERT INTO job_turns AS last VALUES (:job, :now)
ON CONFLICT (job) DO UPDATE SET taken_at = :now WHERE last.taken_at <= :due_since OR last.taken_at > :far_ahead
RETURNING job;

-- name: calls_for_jobs
-- The kinds of timer that are due, and the piles that are not empty. Each is one step into an index.
SELECT kind FROM unnest(:kinds::text[]) AS asked (kind)
WHERE EXISTS (SELECT FROM timers WHERE kind = asked.kind AND due_at <= :now LIMIT 1 OFFSET 0)
UNION ALL SELECT 'work' WHERE EXISTS (SELECT FROM work WHERE state = 'waiting' ORDER BY share LIMIT 1 OFFSET 0)
    OR EXISTS (SELECT FROM work WHERE state = 'held' ORDER BY expires_at LIMIT 1 OFFSET 0)
UNION ALL SELECT 'receipts' WHERE EXISTS (SELECT @receipts_due() LIMIT 1 OFFSET 0)
UNION ALL SELECT 'episodes' WHERE EXISTS (SELECT @episodes_due() LIMIT 1 OFFSET 0)
UNION ALL SELECT 'notices' WHERE EXISTS (SELECT @notices_due() LIMIT 1 OFFSET 0)
UNION ALL SELECT 'tasks' WHERE EXISTS (SELECT @tasks_due() LIMIT 1 OFFSET 0)
UNION ALL SELECT 'broadcasts' WHERE EXISTS (SELECT @broadcasts_due() LIMIT 1 OFFSET 0) OR EXISTS (SELECT FROM broadcast_news)
UNION ALL SELECT 'timelines' WHERE EXISTS (SELECT FROM fresh_entries)
UNION ALL SELECT 'searches' WHERE EXISTS (SELECT FROM source_searches)
UNION ALL SELECT 'outbox' WHERE EXISTS (SELECT FROM outbox)
UNION ALL SELECT 'outcomes' WHERE EXISTS (SELECT FROM outcomes);
