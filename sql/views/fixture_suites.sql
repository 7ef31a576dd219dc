-- One row is one time that `ulpmap fixtures` ran. Key: suite_id.
CREATE VIEW fixture_suites AS
WITH parsed AS (
    SELECT
        key AS suite_id, "at" AS captured_at,
        unnest(json_transform(body, '{
            "library": "VARCHAR", "library_version": "VARCHAR", "dtype": "VARCHAR",
            "provenance": {
                "backend": "VARCHAR", "device": "VARCHAR", "device_type": "VARCHAR",
                "driver": "VARCHAR", "options": "VARCHAR", "host": "VARCHAR"
            },
            "seed": "BIGINT", "subnormals": "BOOLEAN", "is_replay": "BOOLEAN",
            "choices": "MAP(VARCHAR, VARCHAR[])", "reference_version": "INTEGER",
            "thresholds": "VARCHAR", "known_failures": "VARCHAR[]",
            "routines": [{
                "routine": "VARCHAR", "metric": "VARCHAR", "threshold": "DOUBLE",
                "is_own": "BOOLEAN", "skipped": "BIGINT"
            }]
        }'))
    FROM stored_facts
    WHERE kind = 'suite' AND is_first
)

SELECT
    suite_id, library, library_version, unnest(provenance), captured_at,
    dtype, seed, subnormals, is_replay, choices, reference_version, routines,
    -- The first release had only these thresholds, and no known failures.
    coalesce(thresholds, 'wgblas') AS thresholds, coalesce(known_failures, []) AS known_failures
FROM parsed
ORDER BY captured_at, suite_id;
