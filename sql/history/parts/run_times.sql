-- One row is one run at one time: when it was captured or, if it has no date, each time that a file
-- brought it. Key: run_id, time. `arrival_times` in warehouse/arrival.py is the same.
CREATE VIEW run_times AS
WITH brought AS (
    SELECT this.run_id, this.arrived_at + to_microseconds(this.place) AS time
    FROM arrived_runs AS this
    -- A file that has only grown does not bring the run again.
    ANTI JOIN arrived_runs AS part ON part.arrival_id = this.grew_from AND part.run_id = this.run_id
)

SELECT DISTINCT run_id, coalesce(captured_at, time, ingested_at) AS time
FROM runs
LEFT JOIN brought USING (run_id);
