-- One row is one run that is not retired. Key: run_id.
CREATE VIEW runs AS
SELECT * EXCLUDE (retired, purged)
FROM all_runs
WHERE NOT retired
ORDER BY coalesce(captured_at, ingested_at), run_id;
