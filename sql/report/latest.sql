-- One row is one kernel of one device and variant, from the latest run that has it. Unknown
-- kernels are left out.
CREATE TEMPORARY TABLE latest AS
SELECT series, position, run_id, kernel
FROM timeline_kernels
SEMI JOIN stored_distributions USING (run_id, kernel)
WHERE is_latest;
