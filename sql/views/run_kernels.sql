-- One row is one kernel of one run, and the lanes that are stored of it. Key: run_id, kernel.
-- `definition` is the text of a user's own kernel, and NULL for any other. Two rows are of the same
-- function only if their `kernel`, `dtype` and `definition` are all the same.
CREATE VIEW run_kernels AS
WITH parsed AS (
    SELECT
        key AS run_id, run_dtype AS dtype,
        unnest(json_transform(body, '{
            "kernels": [{"kernel": "VARCHAR", "arity": "INTEGER", "lanes": "BIGINT"}],
            "provenance": {"definitions": "MAP(VARCHAR, VARCHAR)"}
        }'))
    FROM stored_facts
    WHERE kind = 'run' AND is_first AND NOT is_retired
)

SELECT run_id, kernel, arity, lanes, dtype, provenance.definitions[kernel] AS definition
FROM (SELECT run_id, dtype, provenance, unnest(kernels, recursive := true) FROM parsed);
