-- One row is one run in the history, at the last position where it appears. Key: run_id.
CREATE VIEW timeline AS
FROM appearances
QUALIFY position = max(position) OVER (PARTITION BY run_id);
