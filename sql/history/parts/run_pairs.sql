-- One row is one kernel, and two runs of which one has followed the other, however often.
-- Key: run_id, previous_run_id, kernel.
CREATE VIEW successions AS
SELECT DISTINCT run_id, kernel, arity, previous_run_id
FROM placed_successions;
