-- One row is one kernel that changed or lost inputs between consecutive runs of a device and variant.
SELECT * EXCLUDE (series, position, time)
FROM regressions_with_position
ORDER BY series, position, kernel;
