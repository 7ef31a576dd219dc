-- One row is one file that was refused, once for each content that it has had. Key: failure_id.
CREATE VIEW refusals AS
SELECT failure_id, failed_at, file, host, device, driver, captured_at, reason, sequence
FROM failures
WHERE file IS NOT NULL;
