-- One row is one kernel of one series, from the latest sample that has it. Key: series, kernel.
CREATE VIEW latest_kernels AS
FROM sample_kernels
WHERE is_latest;
