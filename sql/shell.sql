-- ulpmap's views, as of the last `ulpmap refresh`. From any folder, run:
--     duckdb -init WAREHOUSE/derived/views.sql
-- If the working folder has this very script, it is the warehouse, which may have been moved or copied.
SET VARIABLE warehouse = (
    SELECT if(count(*) > 0, './', {root})
    FROM read_text('derived/views.sq[l]')
    WHERE contains(content, '{script_id}')
);

-- This statement fails, and so stops the rest, if the warehouse has newer facts.
CREATE TABLE stored_facts AS
WITH indexed AS (
    FROM read_parquet(getvariable('warehouse') || 'derived/index.parquet', hive_partitioning = false)
),

counts AS (
    SELECT
        (SELECT count(*) FROM glob(getvariable('warehouse') || 'facts/log/[!.]*.json')) AS logged,
        (SELECT count(DISTINCT manifest) FROM indexed) AS known
)

SELECT *
FROM indexed
WHERE (
    SELECT if(logged = {manifests} AND known = {manifests}, true,
        error('these views are stale: run `ulpmap refresh`'))
    FROM counts
);
