-- One row is two devices or variants, and whether their latest runs agree bit for bit on common inputs.
-- Series that gave the same outputs for an input form a camp. Few sets of camps occur, so pairs
-- are counted for each such set, and not for each input.
WITH camps AS (
    SELECT kernel, in0_bits, in1_bits, in2_bits, list_sort(list(series)) AS members
    FROM latest_kernels
    JOIN sampled_inputs('latest_kernels') USING (run_id, kernel)
    GROUP BY kernel, in0_bits, in1_bits, in2_bits, outputs
),

splits AS (
    SELECT kernel, split, count(*) AS inputs
    FROM (
        SELECT kernel, list_sort(list(members)) AS split
        FROM camps
        GROUP BY kernel, in0_bits, in1_bits, in2_bits
    )
    GROUP BY ALL
),

sides AS (
    SELECT split_id, kernel, inputs, camp[1] AS leader, unnest(camp) AS series
    FROM (SELECT row_number() OVER () AS split_id, kernel, inputs, split FROM splits),
        unnest(split) AS each(camp)
),

counted AS (
    SELECT
        a.series AS one, b.series AS other, sum(a.inputs)::BIGINT AS common,
        sum(if(a.leader <> b.leader, a.inputs, 0))::BIGINT AS differing,
        list_sort(list(DISTINCT a.kernel) FILTER (a.leader <> b.leader)) AS differing_kernels
    FROM sides AS a
    JOIN sides AS b ON a.split_id = b.split_id AND a.series < b.series
    GROUP BY ALL
),

named AS (SELECT DISTINCT series, device, variant FROM latest_kernels)

SELECT
    a.device, a.variant, b.device AS other_device, b.variant AS other_variant,
    counted.differing = 0 AS agree,  -- NULL with no common input, which is no evidence.
    coalesce(counted.common, 0) AS common, coalesce(counted.differing, 0) AS differing,
    coalesce(counted.differing_kernels, []) AS differing_kernels
FROM named AS a
JOIN named AS b ON a.series < b.series
LEFT JOIN counted ON (one, other) = (a.series, b.series)
ORDER BY counted.differing NULLS LAST, a.series, b.series;
