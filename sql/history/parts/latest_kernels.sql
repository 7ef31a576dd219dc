-- One row is one kernel of a device and variant, from the latest sample that has it.
CREATE VIEW latest_kernels AS
FROM sample_kernels
WHERE is_latest;
