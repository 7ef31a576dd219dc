-- One row is one run that one file gave. Key: arrival_id, run_id.
-- `bytes`, `sha256`, `lanes`, `rejected` and `skipped` are of the whole file.
CREATE VIEW arrivals AS
SELECT
    arrival_id, file, run_id, arrived_at, bytes, sha256, lanes, rejected, skipped, superseded, sequence
FROM arrived_runs
ORDER BY arrived_at, arrival_id, run_id;
