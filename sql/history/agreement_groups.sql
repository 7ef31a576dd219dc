-- One row is a group of devices whose latest runs have the same inputs and outputs, largest first.
-- `differing_kernels` are those for which the group's lanes are not those of the largest group
-- of its dtype. A fingerprint covers its kernel's dtype and definition.
WITH series_results AS (
    SELECT
        device, variant, dtype, arg_max(struct_pack(host, driver, time, run_id), position) AS latest,
        list(struct_pack(kernel, fingerprint) ORDER BY kernel) AS results,
        sum(lanes)::BIGINT AS lanes
    FROM latest_kernels
    GROUP BY series, device, variant, dtype
),

groups AS (
    SELECT
        row_number() OVER (ORDER BY count(*) DESC, min((device, variant, latest.host))) AS "group",
        count(*) AS members,
        list_sort(list_distinct(list(device))) AS devices,
        list_sort(list_distinct(list(variant))) AS variants,
        list_sort(list_distinct(list(latest.host))) AS hosts,
        list_sort(list_distinct(list(latest.driver))) AS drivers,
        max(latest.time) AS time,
        len(results) AS kernels,
        max(lanes) AS lanes,
        arg_max(latest.run_id, (latest.time, latest.run_id)) AS run_id,
        dtype, results
    FROM series_results
    GROUP BY dtype, results
)

SELECT
    groups.* EXCLUDE (dtype, results),
    list_sort(list_distinct([
        result.kernel FOR result IN groups.results || largest.results
        IF NOT (list_contains(groups.results, result) AND list_contains(largest.results, result))
    ])) AS differing_kernels
FROM groups
JOIN (SELECT dtype, arg_min(results, "group") AS results FROM groups GROUP BY dtype) AS largest
    USING (dtype)
ORDER BY "group";
