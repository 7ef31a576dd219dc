-- One row is the statistics of one kernel's part, worst kernel first.
-- Key: run, kernel, sign, binade, class. `judged` need hold only the contending blocks.
-- Each kernel also has a row of totals, where `is_whole` is true.
-- `numbered_kernels` has each kernel's arity, and the `binades` and `bias` of its operands' format.
WITH witnesses AS (
    -- The smallest struct is the lane to show: ties go to the smallest operand bits.
    SELECT
        part,
        min({
            ulp: -ulp, error: -error, a: in0_bits, b: in1_bits, c: in2_bits,
            out: out_bits, ref: ref_bits
        }) FILTER (ulp IS NOT NULL) AS worst,
        min({error: -error, a: in0_bits, b: in1_bits, c: in2_bits})
            FILTER (ulp IS NOT NULL) AS largest,
        min({a: in0_bits, b: in1_bits, c: in2_bits}) FILTER (ulp IS NULL) AS odd
    FROM measured($dtype, $split, $range, $f32_range)
    JOIN peaks ON part = cell & 4294967295
    -- Comparing structs is slow, so only the lanes that reach a peak are compared.
    WHERE CASE
        WHEN ulp IS NULL THEN in0_bits = odd_bits
        ELSE coalesce(in0_bits = perfect_bits, severity = peak_severity OR error = peak_error)
    END
    GROUP BY part
),

named AS (
    SELECT
        (part >> 9) & 127 AS run, part >> 16 AS number, part,
        lanes, comparable, diverged, total_ulp, worst, largest, odd
    FROM witnesses
    JOIN peaks USING (part)
),

totals AS (
    FROM named
    UNION ALL
    SELECT
        run, number, NULL, sum(lanes)::BIGINT, sum(comparable)::BIGINT, sum(diverged)::BIGINT,
        sum(total_ulp), min(worst), min(largest), min(odd)
    FROM named
    GROUP BY run, number
),

parts AS (
    SELECT
        run, kernel, part IS NULL AS is_whole,
        if(part & 511 < binades // 2, '+', '-') AS sign,
        (part & (binades // 2 - 1))::INTEGER - bias AS binade,
        classes()[part & 511] AS class,
        lanes,
        comparable - diverged AS exact,
        diverged,
        lanes - comparable AS incomparable,
        -worst.ulp AS max_ulp,
        total_ulp::DOUBLE / comparable AS mean_ulp,
        abs(largest.error) AS max_error,
        if(worst IS NULL, NULL, [worst.a, worst.b, worst.c][:arity]) AS worst_inputs,
        worst.out AS worst_output,
        worst.ref AS worst_reference,
        if(largest IS NULL, NULL, [largest.a, largest.b, largest.c][:arity]) AS max_error_inputs,
        if(odd IS NULL, NULL, [odd.a, odd.b, odd.c][:arity]) AS incomparable_inputs
    FROM totals
    JOIN numbered_kernels USING (number)
)

SELECT *
FROM parts
ORDER BY
    run,
    -- A kernel with no comparable lane at all has no distance, and is the worst there is.
    max(max_ulp) OVER (PARTITION BY run, kernel) DESC NULLS FIRST,
    sum(incomparable) OVER (PARTITION BY run, kernel) DESC,
    max(max_error) OVER (PARTITION BY run, kernel) DESC,
    kernel,
    sign, binade, max_ulp DESC NULLS FIRST, max_error DESC, class;
