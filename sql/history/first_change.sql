-- One row is one input whose output has changed on a device and variant, and the first run in which it did.
SELECT * EXCLUDE (series, position, time)
FROM placed_first_change
ORDER BY series, position, kernel, inputs;
