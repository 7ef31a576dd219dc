-- One row is the lanes in one binade of a sweep whose error is over half of `error_up_to` and at
-- most that. The first bin starts at 0, and the last has no limit.
-- Key: run_id, kernel, sign, binade, error_up_to.
CREATE VIEW sweep_histogram AS
SELECT run_id, kernel, sign, binade, bin_limit(bin, histogram) AS error_up_to, bins.lanes
FROM stored_sweep_stats, unnest(histogram) WITH ORDINALITY AS bins (lanes, bin)
WHERE binade IS NOT NULL AND bins.lanes > 0;
