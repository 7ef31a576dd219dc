-- One row is one run at one time. That is its capture time or, if it has none, the time of each of its
-- arrivals. Key: run_id, time. This must match `arrival_times` in pipeline/warehouse/arrival.py.
CREATE VIEW run_times AS
WITH arrival_times AS (
    SELECT this.run_id, this.arrived_at + to_microseconds(this.place) AS time
    FROM arrived_runs AS this
    -- A run does not arrive again just because the file that holds it has grown.
    ANTI JOIN arrived_runs AS part ON part.arrival_id = this.grew_from AND part.run_id = this.run_id
)

SELECT DISTINCT run_id, coalesce(captured_at, time, ingested_at) AS time
FROM runs
LEFT JOIN arrival_times USING (run_id);
