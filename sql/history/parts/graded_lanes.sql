-- One row is one lane with its `grade`, which says how far the output is from the reference (see
-- macros/grade.sql). If the variable `baseline` is set, the lane is graded against the nearest output
-- of that run instead. The grade is NULL if there is no reference or baseline output for the input.
CREATE VIEW graded_lanes AS
WITH targets AS (
    SELECT kernel, in0_bits, in1_bits, in2_bits, list(DISTINCT out_bits) AS outputs
    FROM lanes
    WHERE run_id = getvariable('baseline')::VARCHAR
    GROUP BY ALL
),

unlike_the_baseline AS (
    SELECT run_id
    FROM timeline_kernels AS ours, (
        SELECT kernel, dtype, definition FROM run_kernels WHERE run_id = getvariable('baseline')::VARCHAR
    ) AS theirs
    WHERE ours.dtype <> theirs.dtype
        OR ours.kernel = theirs.kernel AND ours.definition IS DISTINCT FROM theirs.definition
),

graded AS (
    SELECT
        run_id, kernel, in0_bits, in1_bits, in2_bits, out_bits,
        gives_float(kernel, dtype) AS is_float,
        -- A device need not match the bits of the reference's NaN, so any NaN is exact.
        CASE
            WHEN dtype <> 'f32' THEN if(
                is_nan(out_bits, dtype) AND is_nan(ref_bits, dtype),
                0,
                grade(out_bits, ref_bits, true, dtype)
            )
            -- The macros are faster if their format is a constant.
            WHEN is_float AND is_nan(out_bits) AND is_nan(ref_bits) THEN 0
            ELSE grade(out_bits, ref_bits, is_float)
        END AS grade
    FROM stored_judged_lanes
    WHERE getvariable('baseline') IS NULL
    UNION ALL
    SELECT
        run_id, kernel, in0_bits, in1_bits, in2_bits, out_bits,
        gives_float(kernel, dtype) AS is_float,
        list_min([grade(out_bits, target, is_float, dtype) FOR target IN outputs])
    FROM lanes
    JOIN (SELECT run_id, dtype FROM runs) USING (run_id)
    LEFT JOIN targets USING (kernel, in0_bits, in1_bits, in2_bits)
    WHERE getvariable('baseline') IS NOT NULL
        AND (SELECT if(count(*) > 0, true, error('the variable `baseline` is not a run id')) FROM targets)
        AND (
            SELECT if(count(*) = 0, true, error(format(
                'run {} has another dtype or definition than the baseline', min(run_id)
            )))
            FROM unlike_the_baseline
        )
)

SELECT * EXCLUDE is_float, if(is_float AND grade < 4294967296, floor(grade), NULL)::BIGINT AS ulp
FROM graded
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true);
