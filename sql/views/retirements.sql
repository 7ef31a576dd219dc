-- One row is one time that a run was retired or restored. Key: run_id, turn. The last turn counts.
CREATE VIEW retirements AS
WITH changes AS (
    SELECT
        unnest(json_transform(body, '{
            "run_id": "VARCHAR", "turn": "INTEGER", "retired": "BOOLEAN", "reason": "VARCHAR"
        }')),
        "at" AS changed_at, sequence
    FROM stored_facts
    WHERE kind = 'retirement' AND is_first
)

SELECT *
FROM changes
ORDER BY run_id, turn;
