-- One row is one kernel that changed or lost inputs between consecutive runs of a device and variant.
SELECT * EXCLUDE (series, position, time)
FROM placed_regressions
ORDER BY series, position, kernel;
