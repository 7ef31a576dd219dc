-- One row is one of `run_pairs`, for two sweeps. Key: run_id, kernel.
-- The sweeps of a series have the same inputs, but keep few lanes. So their checksums show whether any
-- output changed, and the statistics of each binade show whether it got better or worse.
-- The rounds of an adaptive search go where the errors lead, and its final stage also follows stored
-- lanes. So only the inputs before its rounds are compared by binade. If nothing else has changed, a
-- block of the final stage that both searches ran shows a change, and their largest ulps its direction.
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
        max(was.max_ulp) AS max_ulp_before, max(now.max_ulp) AS max_ulp_after,
        sum(greatest(now.measures[1] - was.measures[1], 0))::BIGINT AS new_incomparable
    FROM pairs
    JOIN binades AS now USING (run_id, kernel)
    JOIN binades AS was
        ON (was.run_id, was.kernel) = (previous_run_id, pairs.kernel)
        AND was.sign IS NOT DISTINCT FROM now.sign AND was.binade IS NOT DISTINCT FROM now.binade
    GROUP BY ALL
),

final_blocks AS (
    SELECT run_id, kernel, (first_bits, last_bits, key, lanes) AS block, checksum
    FROM sweep_blocks
    WHERE stage = 'final'
),

final_changes AS (
    SELECT DISTINCT pairs.run_id, pairs.previous_run_id, pairs.kernel
    FROM pairs
    JOIN final_blocks AS now USING (run_id, kernel)
    JOIN final_blocks AS was
        ON (was.run_id, was.kernel, was.block) = (pairs.previous_run_id, pairs.kernel, now.block)
    WHERE was.checksum <> now.checksum
),

largest AS (
    SELECT run_id, kernel, coalesce(max_ulp, 0) AS ulp FROM stored_sweep_stats WHERE binade IS NULL
),

final_directions AS (
    SELECT
        changes.run_id, changes.previous_run_id, changes.kernel,
        {
            has_worse: now.ulp > was.ulp, has_better: now.ulp < was.ulp,
            max_ulp_before: was.ulp, max_ulp_after: now.ulp
        } AS final_direction
    FROM final_changes AS changes
    JOIN largest AS now USING (run_id, kernel)
    JOIN largest AS was ON (was.run_id, was.kernel) = (changes.previous_run_id, changes.kernel)
)

SELECT
    pairs.run_id, pairs.previous_run_id, pairs.kernel,
    coalesce(now.lanes, 0) AS common, was.lanes - common AS lost, 0 AS gained, new_incomparable,
    unnest(if(
        was.sums = now.sums AND final_direction IS NOT NULL, final_direction,
        struct_pack(has_worse, has_better, max_ulp_before, max_ulp_after)
    )),
    was.sums <> now.sums OR final_direction IS NOT NULL AS has_changed
FROM pairs
LEFT JOIN checksums AS now USING (run_id, kernel)
LEFT JOIN directions USING (run_id, kernel)
LEFT JOIN final_directions USING (run_id, previous_run_id, kernel)
JOIN checksums AS was ON was.run_id = pairs.previous_run_id AND was.kernel = pairs.kernel;
