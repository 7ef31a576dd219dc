-- One row is one stored run. Key: run_id.
CREATE VIEW runs AS
SELECT *
FROM stored_runs
ORDER BY coalesce(captured_at, ingested_at), run_id;
