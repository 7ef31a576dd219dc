-- One row is one run that one file gave. Key: arrival_id, run_id.
-- `bytes`, `sha256`, `lanes`, `rejected` and `skipped` are of the whole file.
CREATE VIEW arrivals AS
WITH parsed AS (
    SELECT
        key AS arrival_id, "at" AS arrived_at,
        unnest(json_transform(body, '{
            "file": "VARCHAR", "run_ids": ["VARCHAR"], "bytes": "BIGINT", "sha256": "VARCHAR",
            "lanes": "BIGINT", "rejected": "BIGINT", "skipped": "BIGINT", "superseded": ["VARCHAR"]
        }'))
    FROM stored_facts
    WHERE kind = 'arrival' AND is_first
)

SELECT
    arrival_id, file, unnest(run_ids) AS run_id, arrived_at,
    bytes, sha256, lanes, rejected, skipped, superseded
FROM parsed
ORDER BY arrived_at, arrival_id, run_id;
