-- One row is one run of a series, oldest first.
SELECT series, run_id, driver, time
FROM timeline
ORDER BY series, position;
