-- One row is one run that one file gave, with its `place` among that file's runs, from 0.
-- Key: arrival_id, run_id.
CREATE VIEW arrived_runs AS
WITH parsed AS (
    SELECT
        key AS arrival_id, "at" AS arrived_at, run_ids, sequence,
        unnest(json_transform(body, '{
            "file": "VARCHAR", "bytes": "BIGINT", "sha256": "VARCHAR", "lanes": "BIGINT",
            "rejected": "BIGINT", "skipped": "BIGINT", "grew_from": "VARCHAR",
            "superseded": ["VARCHAR"]
        }'))
    FROM stored_facts
    WHERE kind = 'arrival' AND is_first
)

SELECT * EXCLUDE run_ids, unnest(run_ids) AS run_id, unnest(range(len(run_ids))) AS place
FROM parsed;
