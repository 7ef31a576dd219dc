-- One row is a pair of timelines, and whether their latest runs give the same bits for common inputs.
-- Only timelines of one dtype are paired, and an input is common only under one definition.
-- For each input, the series are partitioned into groups that gave the same outputs. Few different
-- partitions occur, so pairs of series are counted once for each partition, not once for each input.
WITH output_groups AS (
    SELECT kernel, dtype, definition, in0_bits, in1_bits, in2_bits, list_sort(list(series)) AS members
    FROM latest_kernels
    JOIN outputs_by_input('latest_kernels') USING (run_id, kernel)
    GROUP BY kernel, dtype, definition, in0_bits, in1_bits, in2_bits, outputs
),

partitions AS (
    SELECT kernel, member_lists, count(*) AS inputs
    FROM (
        SELECT kernel, list_sort(list(members)) AS member_lists
        FROM output_groups
        GROUP BY kernel, dtype, definition, in0_bits, in1_bits, in2_bits
    )
    GROUP BY ALL
),

memberships AS (
    SELECT partition_id, kernel, inputs, members[1] AS group_id, unnest(members) AS series
    FROM (SELECT row_number() OVER () AS partition_id, * FROM partitions),
        unnest(member_lists) AS each(members)
),

pair_counts AS (
    SELECT
        a.series AS one, b.series AS other, sum(a.inputs)::BIGINT AS common,
        sum(if(a.group_id <> b.group_id, a.inputs, 0))::BIGINT AS differing,
        list_sort(list(DISTINCT a.kernel) FILTER (a.group_id <> b.group_id)) AS differing_kernels
    FROM memberships AS a
    JOIN memberships AS b ON a.partition_id = b.partition_id AND a.series < b.series
    GROUP BY ALL
),

series_names AS (
    SELECT series, device, variant, dtype, unnest(arg_max(struct_pack(host, driver, time), position))
    FROM latest_kernels
    GROUP BY series, device, variant, dtype
)

SELECT
    a.device, a.variant, a.host, b.device AS other_device, b.variant AS other_variant,
    b.host AS other_host,
    pair_counts.differing = 0 AS agree,  -- NULL if the two have no input in common.
    coalesce(pair_counts.common, 0) AS common, coalesce(pair_counts.differing, 0) AS differing,
    coalesce(pair_counts.differing_kernels, []) AS differing_kernels,
    a.driver, a.time, b.driver AS other_driver, b.time AS other_time
FROM series_names AS a
JOIN series_names AS b ON a.series < b.series AND a.dtype = b.dtype
LEFT JOIN pair_counts ON (one, other) = (a.series, b.series)
ORDER BY pair_counts.differing NULLS LAST, a.series, b.series;
