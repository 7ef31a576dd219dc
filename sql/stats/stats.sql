-- One row is the statistics of one kernel's part, worst kernel first.
-- Key: kernel, sign, binade, class. `judged` need hold only the contending blocks.
WITH totals AS (
    SELECT
        part,
        sum(lanes)::BIGINT AS lanes,
        sum(comparable)::BIGINT AS comparable,
        sum(diverged)::BIGINT AS diverged,
        sum(total_ulp) AS total_ulp
    FROM tallies
    GROUP BY ALL
),

witnesses AS (
    -- The smallest struct is the lane to name: ties go to the smallest operand bits.
    SELECT
        cell & 4294967295 AS part,
        min({
            ulp: -ulp, error: -error, a: in0_bits, b: in1_bits, c: in2_bits,
            out: out_bits, ref: ref_bits
        }) FILTER (ulp IS NOT NULL) AS worst,
        min({error: -error, a: in0_bits, b: in1_bits, c: in2_bits})
            FILTER (ulp IS NOT NULL) AS largest,
        min({a: in0_bits, b: in1_bits, c: in2_bits}) FILTER (ulp IS NULL) AS odd
    FROM measured($split, $low, $high)
    GROUP BY ALL
),

parts AS (
    SELECT
        kernel,
        if(part & 256 = 0, '+', '-') AS sign,
        binade(part << 23) AS binade,
        classes()[part & 65535] AS class,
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
    JOIN witnesses USING (part)
    JOIN kernels ON kernels.number = part >> 16
)

SELECT *
FROM parts
ORDER BY
    -- A kernel with no comparable lane at all has no distance, and is the worst there is.
    max(max_ulp) OVER (PARTITION BY kernel) DESC NULLS FIRST,
    sum(incomparable) OVER (PARTITION BY kernel) DESC,
    kernel,
    sign, binade, max_ulp DESC NULLS FIRST, class;
