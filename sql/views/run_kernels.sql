-- One row is one kernel of one run, and the lanes that are stored of it. Key: run_id, kernel.
CREATE VIEW run_kernels AS
SELECT
    key AS run_id,
    unnest(
        json_transform(
            body -> 'kernels', '[{"kernel": "VARCHAR", "arity": "INTEGER", "lanes": "BIGINT"}]'
        ),
        recursive := true
    )
FROM stored_facts
WHERE kind = 'run' AND is_first AND NOT is_retired;
