-- One row is one lane with its `grade` against the reference or, if `baseline` is set, the nearest
-- of that run's outputs. The grade is NULL where there is nothing to measure it by.
CREATE VIEW graded_lanes AS
WITH targets AS (
    SELECT kernel, in0_bits, in1_bits, in2_bits, list(DISTINCT out_bits) AS outputs
    FROM lanes
    WHERE run_id = getvariable('baseline')::VARCHAR
    GROUP BY ALL
),

graded AS (
    SELECT
        run_id, kernel, in0_bits, in1_bits, in2_bits, out_bits,
        NOT is_integer_kernel(kernel) AS is_float,
        -- The reference has one NaN, and no device is held to its bits.
        if(is_float AND is_nan(out_bits) AND is_nan(ref_bits), 0, grade(out_bits, ref_bits, is_float))
            AS grade
    FROM errors
    WHERE getvariable('baseline') IS NULL
    UNION ALL
    SELECT
        run_id, kernel, in0_bits, in1_bits, in2_bits, out_bits,
        NOT is_integer_kernel(kernel) AS is_float,
        list_min([grade(out_bits, target, is_float) FOR target IN outputs])
    FROM lanes
    LEFT JOIN targets USING (kernel, in0_bits, in1_bits, in2_bits)
    WHERE getvariable('baseline') IS NOT NULL
        AND (SELECT if(count(*) > 0, true, error('the baseline is not a run''s id')) FROM targets)
)

SELECT * EXCLUDE is_float, if(is_float AND grade < 4294967296, floor(grade), NULL)::BIGINT AS ulp
FROM graded
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true);
