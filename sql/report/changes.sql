-- One row is one kernel of a run that measures otherwise than the run before it in its series.
-- It is made from the statistics alone, so it is certain only where both had the same inputs.
WITH measured AS (
    SELECT
        series, position, run_id, kernel, max_error, incomparable,
        if(is_sweep, '', input_set) AS inputs,
        [incomparable, coalesce(max_ulp, 0), coalesce(max_error, 0), coalesce(mean_ulp, 0)] AS score
    FROM timeline
    JOIN (SELECT run_id, input_set FROM runs) USING (run_id)
    JOIN kernel_stats USING (run_id)
),

paired AS (
    SELECT *, lag(measured) OVER (PARTITION BY series, kernel ORDER BY position) AS before
    FROM measured
)

SELECT
    series, run_id, kernel, max_error, incomparable,
    before.max_error AS max_error_before, before.incomparable AS incomparable_before,
    inputs = before.inputs AS has_same_inputs,
    list_bool_or([pair[1] > pair[2] FOR pair IN list_zip(score, before.score)]) AS is_worse
FROM paired
WHERE score <> before.score
ORDER BY series, position, is_worse DESC, kernel;
