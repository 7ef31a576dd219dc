-- One row is one device's run that the history looks at, at its last appearance. Key: run_id.
CREATE VIEW timeline AS
FROM appearances
QUALIFY position = max(position) OVER (PARTITION BY run_id);
