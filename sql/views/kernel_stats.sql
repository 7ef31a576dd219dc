-- One row is one float kernel of one device's run, as `ulpmap stats` gives it.
-- Key: run_id, kernel.
-- `coverage` says whether it is of a sample or of a sweep. `dtype` and `definition` are as in
-- `run_kernels`.
CREATE VIEW kernel_stats AS
SELECT * FROM stored_kernel_stats;
