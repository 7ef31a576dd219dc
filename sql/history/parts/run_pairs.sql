-- One row is one kernel and two consecutive results of a series. A pair that occurs several times in
-- the history has one row, so that it is compared only once. Key: run_id, previous_run_id, kernel.
CREATE VIEW run_pairs AS
SELECT DISTINCT run_id, kernel, arity, previous_run_id
FROM run_pairs_with_position;
