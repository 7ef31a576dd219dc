-- One row is the lanes in one binade of a sweep whose error is over half of `error_up_to` and at
-- most that. The first bin starts at 0, and the last has no limit.
-- Key: run_id, kernel, sign, binade, error_up_to.
CREATE VIEW sweep_histogram AS
WITH bins AS (
    SELECT
        run_id, kernel, sign, binade, len(histogram) AS last_bin,
        generate_subscripts(histogram, 1) AS bin, unnest(histogram) AS lanes
    FROM stored_sweep_stats
    WHERE binade IS NOT NULL
)
SELECT run_id, kernel, sign, binade, if(bin < last_bin, pow(2, bin - 2), NULL) AS error_up_to, lanes
FROM bins
WHERE lanes > 0;
