-- One row is one line that could not be read, in a file that gave a run that is not retired.
-- Key: arrival_id, line. `run_id` is NULL if the file gave several runs.
CREATE VIEW rejects AS
WITH files AS (
    SELECT arrival_id, file, if(count(*) = 1, min(run_id), NULL) AS run_id
    FROM arrivals
    GROUP BY arrival_id, file
    HAVING bool_or(run_id NOT IN (SELECT key FROM stored_facts WHERE is_retired))
)

SELECT file, line, text, reason, run_id, arrival_id
FROM stored_rejects
JOIN files USING (arrival_id)
ORDER BY file, arrival_id, line;
