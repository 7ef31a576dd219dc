-- One row is one kernel of a sample on either side of a change. Key: run_id, kernel.
CREATE VIEW changing_kernels AS
FROM sample_kernels
SEMI JOIN (SELECT unnest([run_id, previous_run_id]) AS run_id, kernel FROM changed_successions)
    USING (run_id, kernel);
