-- One row is one of `run_pairs`, for two sweeps. Key: run_id, kernel.
-- The sweeps of a series have the same inputs, but keep few lanes. So their checksums show whether any
-- output changed, and the statistics of each binade show whether it got better or worse.
-- The rounds of an adaptive search go where the errors lead, and its final stage also follows stored
-- lanes. So only the inputs before its rounds are compared by binade, and that stage is left out.
CREATE VIEW sweep_changes AS
WITH pairs AS (
    SELECT * FROM run_pairs SEMI JOIN (FROM timeline WHERE is_sweep) USING (run_id)
),

checksums AS (
    SELECT
        run_id, kernel, (sum(lanes) FILTER (stage IS NULL))::BIGINT AS lanes,
        list(checksum ORDER BY first_bits, key) AS sums
    FROM sweep_blocks
    WHERE stage IS DISTINCT FROM 'final'
    GROUP BY ALL
),

binades AS (
    SELECT
        run_id, kernel, sign, binade, max_ulp,
        -- For each of these, larger is worse. classes[2] counts zeros of the wrong sign.
        [incomparable, coalesce(max_ulp, 0), diverged, coalesce(mean_ulp, 0), classes[2]] AS measures
    FROM (
        SELECT * FROM stored_sweep_stats ANTI JOIN stored_sweep_fixed_stats USING (run_id)
        WHERE binade IS NOT NULL
        UNION ALL BY NAME
        FROM stored_sweep_fixed_stats WHERE binade IS NOT NULL OR coverage = 'search'
    )
),

directions AS (
    SELECT
        pairs.run_id, pairs.kernel,
        bool_or(true IN [pair[2] > pair[1] FOR pair IN list_zip(was.measures, now.measures)]) AS has_worse,
        bool_or(true IN [pair[2] < pair[1] FOR pair IN list_zip(was.measures, now.measures)]) AS has_better,
        max(was.max_ulp) AS max_ulp_before, max(now.max_ulp) AS max_ulp_after
    FROM pairs
    JOIN binades AS now USING (run_id, kernel)
    JOIN binades AS was
        ON (was.run_id, was.kernel) = (previous_run_id, pairs.kernel)
        AND was.sign IS NOT DISTINCT FROM now.sign AND was.binade IS NOT DISTINCT FROM now.binade
    GROUP BY ALL
)

SELECT
    pairs.run_id, previous_run_id, pairs.kernel,
    coalesce(now.lanes, 0) AS common, was.lanes - common AS lost, 0 AS gained,
    directions.* EXCLUDE (run_id, kernel), was.sums <> now.sums AS has_changed
FROM pairs
LEFT JOIN checksums AS now USING (run_id, kernel)
LEFT JOIN directions USING (run_id, kernel)
JOIN checksums AS was ON was.run_id = previous_run_id AND was.kernel = pairs.kernel;
