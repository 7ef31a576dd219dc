-- One row is one row of `status` that someone accepted. Key: acceptance_id.
CREATE VIEW acceptances AS
SELECT
    key AS acceptance_id, "at" AS accepted_at,
    unnest(json_transform(body, '{
        "host": "VARCHAR", "run_id": "VARCHAR", "failure_ids": ["VARCHAR"], "reason": "VARCHAR"
    }')),
    sequence
FROM stored_facts
WHERE kind = 'acceptance' AND is_first
ORDER BY accepted_at, acceptance_id;
