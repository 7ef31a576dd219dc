-- ulpmap's views, as of the last `ulpmap refresh`. In the warehouse's folder, run:
--     duckdb -init derived/views.sql
-- This first statement fails, and so stops the rest, if the warehouse has newer facts.
CREATE TABLE stored_facts AS
WITH counts AS (
    SELECT
        (SELECT count(*) FROM glob('{log}/[!.]*.json')) AS logged,
        (SELECT count(DISTINCT manifest) FROM '{index}') AS indexed
)

SELECT *
FROM '{index}'
WHERE (
    SELECT if(logged = {manifests} AND indexed = {manifests}, true,
        error('these views are stale: run `ulpmap refresh`'))
    FROM counts
);
