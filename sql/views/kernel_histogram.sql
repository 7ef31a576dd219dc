-- One row is the lanes in one kernel of a device's run whose error is over half of `error_up_to` and
-- at most that. Key: run_id, kernel, error_up_to.
CREATE VIEW kernel_histogram AS
SELECT run_id, kernel, bin_limit(bin, histogram) AS error_up_to, lanes
FROM stored_distributions, unnest(histogram) WITH ORDINALITY AS bins (lanes, bin)
WHERE lanes > 0;
