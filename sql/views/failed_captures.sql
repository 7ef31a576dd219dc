-- One row is one `run`, `capture` or `sweep` that gave no run on a device. Key: failure_id.
CREATE VIEW failed_captures AS
SELECT failure_id, failed_at, host, backend, device, options, reason, sequence
FROM failures
WHERE file IS NULL;
