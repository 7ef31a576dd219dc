-- One row is one sign and binade of the first operand, for one float kernel of one device's run.
-- Key: run_id, kernel, sign, binade.
-- `coverage` says whether it is of a sample or of a sweep. `dtype` and `definition` are as in
-- `run_kernels`.
CREATE VIEW binade_stats AS
SELECT * FROM stored_binade_stats;
