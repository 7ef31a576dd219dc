-- One row is one succession between sweeps, which have the same inputs. Key: run_id, kernel.
-- Their lanes are not kept, so checksums say whether any changed, and binades which way.
CREATE VIEW sweep_changes AS
WITH pairs AS (
    SELECT * FROM successions SEMI JOIN (FROM timeline WHERE is_sweep) USING (run_id)
),

checksums AS (
    SELECT run_id, kernel, sum(lanes)::BIGINT AS lanes, list(checksum ORDER BY first_bits, key) AS sums
    FROM sweep_blocks
    GROUP BY ALL
),

binades AS (
    SELECT
        run_id, kernel, sign, binade, max_ulp,
        -- classes[2] is zero_sign.
        [incomparable, coalesce(max_ulp, 0), diverged, coalesce(mean_ulp, 0), classes[2]] AS faults
    FROM stored_sweep_stats
    WHERE binade IS NOT NULL
),

trends AS (
    SELECT
        pairs.run_id, pairs.kernel,
        bool_or(true IN [pair[2] > pair[1] FOR pair IN list_zip(was.faults, now.faults)]) AS has_worse,
        bool_or(true IN [pair[2] < pair[1] FOR pair IN list_zip(was.faults, now.faults)]) AS has_better,
        max(was.max_ulp) AS max_ulp_before, max(now.max_ulp) AS max_ulp_after
    FROM pairs
    JOIN binades AS now USING (run_id, kernel)
    JOIN binades AS was
        ON (was.run_id, was.kernel) = (previous_run_id, pairs.kernel)
        AND (was.sign, was.binade) = (now.sign, now.binade)
    GROUP BY ALL
)

SELECT
    pairs.run_id, previous_run_id, pairs.kernel,
    coalesce(now.lanes, 0) AS common, was.lanes - common AS lost, 0 AS gained,
    trends.* EXCLUDE (run_id, kernel), was.sums <> now.sums AS has_changed
FROM pairs
LEFT JOIN checksums AS now USING (run_id, kernel)
LEFT JOIN trends USING (run_id, kernel)
JOIN checksums AS was ON was.run_id = previous_run_id AND was.kernel = pairs.kernel;
