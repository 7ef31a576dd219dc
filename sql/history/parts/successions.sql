-- One row is one kernel of a run, and the last earlier run of its series that had that kernel; or a
-- kernel that the run just before had, and this one lacks. Key: run_id, kernel.
CREATE VIEW successions AS
WITH consecutive AS (
    SELECT run_id, lag(run_id) OVER (PARTITION BY series ORDER BY position) AS previous_run_id
    FROM timeline
),

held AS (SELECT run_id, kernel, arity, previous_run_id FROM timeline_kernels)

SELECT * FROM held WHERE previous_run_id IS NOT NULL
UNION ALL
SELECT consecutive.run_id, before.kernel, before.arity, consecutive.previous_run_id
FROM consecutive
JOIN held AS before ON before.run_id = consecutive.previous_run_id
ANTI JOIN held AS after ON after.run_id = consecutive.run_id AND after.kernel = before.kernel;
