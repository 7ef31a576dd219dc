-- One row is one time that a file was refused, or that a capture gave no run. Key: failure_id.
CREATE VIEW failures AS
WITH parsed AS (
    SELECT
        key AS failure_id, "at" AS failed_at, sequence,
        unnest(json_transform(body, '{
            "file": "VARCHAR", "reason": "VARCHAR",
            "provenance": {
                "host": "VARCHAR", "backend": "VARCHAR", "device": "VARCHAR", "driver": "VARCHAR",
                "options": "VARCHAR", "captured_at": "TIMESTAMPTZ"
            }
        }'))
    FROM stored_facts
    WHERE kind = 'failure' AND is_first
)

SELECT failure_id, failed_at, file, unnest(provenance), reason, sequence
FROM parsed
ORDER BY failed_at, failure_id;
