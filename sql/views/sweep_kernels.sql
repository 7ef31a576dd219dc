-- One row is one kernel of a sweep, with what only a sweep records. Key: run_id, kernel.
-- `backward_steps` is NULL unless the function is monotonic and the sweep counted its steps.
CREATE VIEW sweep_kernels AS
SELECT run_id, kernel, coverage, judged_on, backward_steps, backward_inputs
FROM stored_sweep_stats
WHERE binade IS NULL;
