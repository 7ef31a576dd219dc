-- One row is one appearance of a run in its series, oldest first.
SELECT series, position, run_id, driver, time
FROM appearances
ORDER BY series, position;
