-- One row is one input whose output has changed on a device and variant, with the first run that changed it.
SELECT * EXCLUDE (series, position, time)
FROM first_change_with_position
ORDER BY series, position, kernel, inputs;
