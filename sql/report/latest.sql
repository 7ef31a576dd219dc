-- One row is one kernel of one device and variant, from the latest run that has it.
CREATE TEMPORARY TABLE latest AS
SELECT series, position, run_id, kernel
FROM timeline_kernels
WHERE is_latest AND kernel IN (SELECT kernel FROM kernels);
