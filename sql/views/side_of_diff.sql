-- One row is one input of one run, with its outputs in order. A prefix that does not match exactly
-- one run is an error, since an empty diff would read as agreement. So is a run that cannot be
-- compared with the `other`, as in pipeline/analysis/comparable.py.
CREATE MACRO side_of_diff(prefix, other) AS TABLE
WITH matching AS (
    SELECT
        count(*) AS matches, min(run_id) AS run_id, bool_or(is_sweep) AS is_sweep,
        bool_or(kind = 'reference') AS is_reference
    FROM runs
    WHERE starts_with(run_id, prefix)
),

clashes AS (
    SELECT
        min([ours.dtype, theirs.dtype]) FILTER (ours.dtype <> theirs.dtype) AS dtypes,
        min(ours.kernel) FILTER (
            ours.kernel = theirs.kernel AND ours.definition IS DISTINCT FROM theirs.definition
        ) AS redefined
    FROM run_kernels AS ours, run_kernels AS theirs
    WHERE starts_with(ours.run_id, prefix) AND starts_with(theirs.run_id, other)
        AND (SELECT count(*) = 1 FROM runs WHERE starts_with(run_id, other))
),

named AS (
    SELECT
        CASE
            WHEN matches <> 1 THEN error(format(
                'expected {} to begin the id of one run that is not retired; found {}',
                coalesce(prefix, 'NULL'), matches
            ))
            WHEN is_sweep THEN error('a sweep keeps few lanes: use `ulpmap diff` on sweeps')
            WHEN dtypes IS NOT NULL THEN error(
                'expected runs of one dtype; found ' || array_to_string(dtypes, ' and ')
            )
            WHEN redefined IS NOT NULL THEN error(format(
                'expected one definition of {} in both runs; found two. See `run_kernels`.', redefined
            ))
            ELSE run_id
        END AS run_id,
        is_reference
    FROM matching, clashes
),

inputs AS (
    SELECT
        run_id, kernel, in0_bits, in1_bits, in2_bits,
        list_sort(list_distinct(list(out_bits))) AS outputs,
        any_value(ref_bits) AS ref_bits,
        any_value(residual) AS residual,
        any_value(flushed_bits) AS flushed_bits
    FROM stored_judged_lanes
    WHERE starts_with(run_id, prefix)
    GROUP BY ALL
)

SELECT * EXCLUDE (run_id, lanes)
FROM named
LEFT JOIN inputs USING (run_id)
LEFT JOIN run_kernels USING (run_id, kernel);
