-- name: add_task
INSERT INTO tasks (id, tenant, type, name, due_at, report, sealed)
VALUES (:id, :tenant, :type, :name, :now, :report, :sealed)
ON CONFLICT DO NOTHING
RETURNING number;

-- name: task
SELECT report FROM tasks WHERE id = :id AND (:tenant::text IS NULL OR tenant = :tenant);

-- name: search_tasks
SELECT number, report FROM tasks
WHERE (:tenant::text IS NULL OR tenant = :tenant) AND (:type::text IS NULL OR type = :type)
    AND (:before_number::bigint IS NULL OR number < :before_number)
ORDER BY number DESC
LIMIT :limit;

-- name: lock_task
SELECT report, sealed, due_at, failures FROM tasks WHERE id = :id FOR UPDATE;

-- part: tasks_due
FROM tasks WHERE due_at <= :now ORDER BY due_at

-- name: take_due_task
-- Tasks take turns, since a step moves `due_at` on.
SELECT report, sealed, due_at, failures @tasks_due() LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: save_task
UPDATE tasks SET (report, sealed, due_at, finished_at, failures) = (:report, :sealed, :due_at, :finished_at, :failures)
WHERE id = :id;
