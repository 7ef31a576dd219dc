-- One row is one kernel of a run, or part, that is in a pair in `changed_run_pairs`. Key: run_id, kernel.
CREATE VIEW changed_kernels AS
FROM sample_kernels
SEMI JOIN (SELECT unnest([run_id, previous_run_id]) AS last_part_id, kernel FROM changed_run_pairs)
    USING (last_part_id, kernel)
WHERE NOT is_replaced;
