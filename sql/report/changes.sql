-- One row is one kernel of a run whose statistics or bits differ from the previous run of its series.
-- `is_worse` is judged from the statistics, so it is certain only if the two runs had the same inputs.
-- An adaptive search is scored on the inputs that every search like it has.
WITH scored_lanes AS (
    SELECT run_id, kernel, incomparable, max_ulp, max_error, mean_ulp, classes, histogram
    FROM stored_distributions
    LEFT JOIN kernel_stats USING (run_id, kernel)
    ANTI JOIN stored_sweep_fixed_stats USING (run_id)
    UNION ALL
    SELECT run_id, kernel, incomparable, max_ulp, max_error, mean_ulp, classes, histogram
    FROM stored_sweep_fixed_stats
    WHERE binade IS NULL
),

scores AS (
    SELECT
        run_id, kernel,
        [
            coalesce(incomparable, 0), coalesce(max_ulp, 0), coalesce(max_error, 0),
            coalesce(mean_ulp, 0),
            -- Wrong lanes that have no distance: wrong integers, or zeros of the wrong sign.
            if(histogram IS NULL, list_sum(classes[2:]), classes[2])
        ] AS score
    FROM scored_lanes
),

measured AS (
    SELECT
        series, position, run_id, kernel, max_error, incomparable,
        if(is_sweep, '', input_set) AS inputs,
        if(is_sweep, NULL, fingerprint) AS fingerprint,
        score
    FROM appearances
    JOIN scores USING (run_id)
    LEFT JOIN kernel_stats USING (run_id, kernel)
    LEFT JOIN stored_fingerprints USING (run_id, kernel)
),

paired AS (
    SELECT *, lag(measured) OVER (PARTITION BY series, kernel ORDER BY position) AS before
    FROM measured
)

SELECT
    series, position, run_id, kernel, max_error, incomparable,
    before.max_error AS max_error_before, before.incomparable AS incomparable_before,
    inputs = before.inputs AS has_same_inputs, score = before.score AS has_same_statistics,
    list_bool_or([pair[1] > pair[2] FOR pair IN list_zip(score, before.score)]) AS is_worse
FROM paired
WHERE score <> before.score OR has_same_inputs AND paired.fingerprint <> before.fingerprint
ORDER BY series, position, is_worse DESC, kernel;
