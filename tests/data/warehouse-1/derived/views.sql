-- ulpmap's views, as `ulpmap refresh` left them. In the warehouse's folder, run:
--     duckdb -init derived/views.sql
-- This first statement fails, and so stops the rest, once there are newer facts.
CREATE TABLE stored_facts AS
WITH counts AS (
    SELECT
        (SELECT count(*) FROM glob('facts/log/[!.]*.json')) AS logged,
        (SELECT count(DISTINCT manifest) FROM 'derived/index.parquet') AS indexed
)

SELECT *
FROM 'derived/index.parquet'
WHERE (
    SELECT if(logged = 7 AND indexed = 7, true,
        error('these views are stale: run `ulpmap refresh`'))
    FROM counts
);

SET GLOBAL TimeZone = 'UTC';
-- Whether a bit pattern is a NaN.
CREATE MACRO is_nan(bits) AS (bits & 2147483647) > 2139095040;

-- Signed steps from zero, so that neighbouring floats differ by 1.
CREATE MACRO ordinal(bits) AS
    if(bits < 2147483648::UINTEGER, bits::BIGINT, 2147483648 - bits::BIGINT);

-- One pattern for values that are 0 apart: +0 for both zeros, one NaN for all NaNs.
CREATE MACRO canonical(bits) AS
    CASE
        WHEN is_nan(bits) THEN 2143289344
        WHEN bits & 2147483647 = 0 THEN 0
        ELSE bits
    END::UINTEGER;

-- floor(log2(|x|)). Zeros and subnormals give -127; infinities and NaNs give 128.
CREATE MACRO binade(bits) AS ((bits >> 23) & 255)::INTEGER - 127;

-- A bit pattern as ulpmap prints it.
CREATE MACRO hex_bits(bits) AS printf('0x%08x', bits);

-- The value of a bit pattern, as a DOUBLE.
CREATE MACRO float_value(bits) AS bits::UINTEGER::BIT::FLOAT::DOUBLE;

-- The value of a bit pattern that is not a NaN, where an infinity counts as 2^128. It is built
-- from the fields, so that a host that flushes subnormals cannot change it.
CREATE MACRO finite_value(bits) AS
    if(bits < 2147483648::UINTEGER, 1, -1)
    * ((bits & 8388607) + if(bits & 2139095040 = 0, 0, 8388608))
    * pow(2, greatest((bits >> 23) & 255, 1)::INTEGER - 150);

-- Whole steps between two floats; NULL between a NaN and a number.
CREATE MACRO ulp(a, b) AS
    CASE
        WHEN a = b THEN 0
        WHEN NOT is_nan(a) AND NOT is_nan(b) THEN abs(ordinal(a) - ordinal(b))
        WHEN is_nan(a) AND is_nan(b) THEN 0
    END;

-- |output - exact value| in gaps around the exact value; NULL between a NaN and a number.
-- The residual is |exact| - |reference| in 2^-29 gaps.
CREATE MACRO ulp_error(out, ref, residual) AS abs(
    CASE
        WHEN out = ref THEN 0::DOUBLE
        -- The common case, with no scaling: both lie inside one finite binade.
        WHEN xor(out, ref) < 8388608 AND ref & 8388607 <> 0 AND ref & 2139095040 <> 2139095040
            THEN out::DOUBLE - ref::DOUBLE
        WHEN is_nan(out) OR is_nan(ref) THEN if(is_nan(out) AND is_nan(ref), 0::DOUBLE, NULL)
        -- The gap is that of the float just below the exact value.
        ELSE (finite_value(xor(out, ref & 2147483648)) - finite_value(ref & 2147483647))
            * pow(2, 150 - greatest(((ref & 2147483647)::INT - (residual <= 0)::INT) >> 23, 1))
    END - residual * pow(2, -29)
);

-- Why two float outputs differ. `flushed` lists the canonical outputs that flushing would explain.
CREATE MACRO difference_class(a, b, flushed) AS
    CASE
        WHEN a = b THEN 'same'
        WHEN (a | b) & 2147483647 = 0 THEN 'zero_sign'
        WHEN is_nan(a) AND is_nan(b) THEN 'nan_bits'
        WHEN list_contains(flushed, canonical(a)) OR list_contains(flushed, canonical(b))
            THEN 'flushed'
        WHEN is_nan(a) OR is_nan(b) THEN 'nan_vs_number'
        WHEN 2139095040 IN (a & 2147483647, b & 2147483647) THEN 'infinite'
        ELSE 'value'
    END;

-- The classes of two outputs for one input, in the order in which they are tried.
CREATE MACRO classes() AS
    ['same', 'zero_sign', 'nan_bits', 'flushed', 'nan_vs_number', 'infinite', 'value'];

-- How far an output is from a target, on one scale: 0 for the same bits; a half for the other zero
-- or another NaN; then the distance; 2^32 between a NaN and a number. A wrong integer is 1.
CREATE MACRO grade(out, target, is_float) AS
    CASE
        WHEN target IS NULL THEN NULL
        WHEN out = target THEN 0::DOUBLE
        WHEN is_float THEN greatest(coalesce(ulp(out, target), 4294967296), 0.5)
        ELSE 1
    END;

-- A key that sorts text with its numbers by size: 9 before 10, and 1.9 before 1.10.
CREATE MACRO natural_order(text) AS
    regexp_replace(
        regexp_replace(text, '([0-9]+)', repeat('0', 24) || '\1', 'g'), '0*([0-9]{25})', '\1', 'g'
    );

CREATE MACRO oracle_version() AS 1;
CREATE MACRO is_integer_kernel(name) AS name IN ('cvti', 'frexpexp', 'bitcount', 'bitreverse', 'findmsb', 'findlsb', 'bfe', 'bfi', 'packunorm', 'packsnorm', 'packhalf');
CREATE VIEW kernels (kernel, number, arity, kind) AS VALUES ('double', 0, 1, 'exact'), ('ftz', 1, 1, 'exact'), ('add', 2, 2, 'exact'), ('sub', 3, 2, 'exact'), ('mul', 4, 2, 'exact'), ('divf', 5, 2, 'exact'), ('fmaf', 6, 3, 'exact'), ('fmod', 7, 2, 'exact'), ('rcp', 8, 1, 'approximate'), ('sqrt', 9, 1, 'approximate'), ('rcprelaxed', 10, 1, 'approximate'), ('sqrtrelaxed', 11, 1, 'approximate'), ('divrelaxed', 12, 2, 'approximate'), ('absf', 13, 1, 'exact'), ('floor', 14, 1, 'exact'), ('ceil', 15, 1, 'exact'), ('trunc', 16, 1, 'exact'), ('roundeven', 17, 1, 'exact'), ('round', 18, 1, 'exact'), ('roundaway', 19, 1, 'exact'), ('fract', 20, 1, 'exact'), ('signf', 21, 1, 'exact'), ('minf', 22, 2, 'exact'), ('maxf', 23, 2, 'exact'), ('fmin', 24, 2, 'exact'), ('fmax', 25, 2, 'exact'), ('frexpmant', 26, 1, 'exact'), ('rsq', 27, 1, 'approximate'), ('cbrt', 28, 1, 'approximate'), ('hypot', 29, 2, 'approximate'), ('powf', 30, 2, 'approximate'), ('sin', 31, 1, 'approximate'), ('cos', 32, 1, 'approximate'), ('tan', 33, 1, 'approximate'), ('asin', 34, 1, 'approximate'), ('acos', 35, 1, 'approximate'), ('atan', 36, 1, 'approximate'), ('atan2', 37, 2, 'approximate'), ('sinpi', 38, 1, 'approximate'), ('cospi', 39, 1, 'approximate'), ('tanpi', 40, 1, 'approximate'), ('exp', 41, 1, 'approximate'), ('exp2', 42, 1, 'approximate'), ('exp10', 43, 1, 'approximate'), ('expm1', 44, 1, 'approximate'), ('ln', 45, 1, 'approximate'), ('log2', 46, 1, 'approximate'), ('log10', 47, 1, 'approximate'), ('log1p', 48, 1, 'approximate'), ('sinh', 49, 1, 'approximate'), ('cosh', 50, 1, 'approximate'), ('tanh', 51, 1, 'approximate'), ('asinh', 52, 1, 'approximate'), ('acosh', 53, 1, 'approximate'), ('atanh', 54, 1, 'approximate'), ('erf', 55, 1, 'approximate'), ('erfc', 56, 1, 'approximate'), ('half', 57, 1, 'exact'), ('unpackhalf', 58, 1, 'exact'), ('unpackunorm', 59, 1, 'exact'), ('unpacksnorm', 60, 1, 'exact'), ('cvti', 61, 1, 'integer'), ('frexpexp', 62, 1, 'integer'), ('bitcount', 63, 1, 'integer'), ('bitreverse', 64, 1, 'integer'), ('findmsb', 65, 1, 'integer'), ('findlsb', 66, 1, 'integer'), ('bfe', 67, 1, 'integer'), ('bfi', 68, 2, 'integer'), ('packunorm', 69, 2, 'integer'), ('packsnorm', 70, 2, 'integer'), ('packhalf', 71, 2, 'integer');
-- One row is one stored run, retired or not. Key: run_id.
CREATE VIEW all_runs AS
WITH parsed AS (
    SELECT
        key AS run_id, "at" AS ingested_at, is_retired,
        unnest(json_transform(body, '{
            "dtype": "VARCHAR", "input_set": "VARCHAR", "lane_set": "VARCHAR",
            "set_aside": "BIGINT", "kernels": [{"lanes": "BIGINT"}],
            "provenance": {
                "backend": "VARCHAR", "device": "VARCHAR", "device_type": "VARCHAR",
                "driver": "VARCHAR", "options": "VARCHAR", "host": "VARCHAR",
                "captured_at": "TIMESTAMPTZ", "width": "INTEGER", "form": "VARCHAR",
                "api": "VARCHAR", "language": "VARCHAR", "source_hash": "VARCHAR",
                "source": "VARCHAR", "labels": "MAP(VARCHAR, VARCHAR)",
                "failures": "MAP(VARCHAR, VARCHAR)", "compiler": "VARCHAR", "launch_size": "BIGINT"
            },
            "sweep": {
                "range": "VARCHAR", "order": "VARCHAR", "seed": "BIGINT",
                "search_lanes": "BIGINT", "oracle_version": "INTEGER"
            }
        }'))
    FROM stored_facts
    WHERE kind = 'run' AND is_first
)

SELECT
    run_id,
    if(provenance.backend = 'reference', 'reference', 'device') AS kind,
    provenance.backend, provenance.device, provenance.device_type, provenance.driver,
    provenance.options, provenance.host, provenance.captured_at, ingested_at,
    provenance.width, provenance.form, provenance.api, provenance.language,
    provenance.compiler, provenance.launch_size, provenance.source_hash, dtype,
    coalesce(provenance.labels, MAP {}) AS labels,
    len(kernels) AS kernels,
    list_sum([kernel.lanes FOR kernel IN kernels])::BIGINT AS lanes,
    set_aside, input_set, lane_set,
    coalesce(map_keys(provenance.failures), []) AS failed_kernels,
    provenance.source,
    sweep IS NOT NULL AS is_sweep,
    sweep.range AS sweep_range, sweep.order AS sweep_order, sweep.seed AS sweep_seed,
    sweep.search_lanes AS sweep_search_lanes, sweep.oracle_version AS sweep_oracle_version,
    coalesce(sweep.oracle_version < oracle_version(), false) AS older_oracle,
    is_retired AS retired
FROM parsed
ORDER BY coalesce(provenance.captured_at, ingested_at), run_id;

-- One row is one run that one file gave. Key: arrival_id, run_id.
-- `bytes`, `sha256`, `lanes`, `rejected` and `skipped` are of the whole file.
CREATE VIEW arrivals AS
WITH parsed AS (
    SELECT
        key AS arrival_id, "at" AS arrived_at,
        unnest(json_transform(body, '{
            "file": "VARCHAR", "run_ids": ["VARCHAR"], "bytes": "BIGINT", "sha256": "VARCHAR",
            "lanes": "BIGINT", "rejected": "BIGINT", "skipped": "BIGINT", "superseded": ["VARCHAR"]
        }'))
    FROM stored_facts
    WHERE kind = 'arrival' AND is_first
)

SELECT
    arrival_id, file, unnest(run_ids) AS run_id, arrived_at,
    bytes, sha256, lanes, rejected, skipped, superseded
FROM parsed
ORDER BY arrived_at, arrival_id, run_id;

CREATE VIEW stored_binade_stats AS FROM read_parquet(['derived/binade_stats/c7622219da9b4f4aa28ab6b579e369bf.parquet'], hive_partitioning = false);
-- One row is one sign and binade of the first operand, for one float kernel of one device's run.
-- Key: run_id, kernel, sign, binade.
-- `coverage` says whether it is of a sample or of a sweep.
CREATE VIEW binade_stats AS
SELECT * FROM stored_binade_stats;

-- One row is one run that is not retired. Key: run_id.
CREATE VIEW runs AS
SELECT * EXCLUDE retired
FROM all_runs
WHERE NOT retired
ORDER BY coalesce(captured_at, ingested_at), run_id;

CREATE VIEW stored_judged_lanes AS ((SELECT '88172c1f09a2dd2ba644' AS run_id, * FROM read_parquet(['facts/data/88172c1f09a2dd2ba644.eec1086d24a7.lanes.parquet'], hive_partitioning = false) AS lane_rows POSITIONAL JOIN read_parquet(['derived/references/oracle-1/f771d8fa4efebcb743d8.parquet'], hive_partitioning = false) AS reference_rows)
UNION ALL (SELECT 'd6f78fdde0457ca44049' AS run_id, * FROM read_parquet(['facts/data/d6f78fdde0457ca44049.4ecf362c6f37.lanes.parquet'], hive_partitioning = false) AS lane_rows POSITIONAL JOIN read_parquet(['derived/references/oracle-1/86db4cfd8070ee01900a.parquet'], hive_partitioning = false) AS reference_rows))
UNION ALL ((SELECT 'bdbcb4b5c3aa36b6b9ca' AS run_id, * FROM read_parquet(['facts/data/bdbcb4b5c3aa36b6b9ca.098323e7b721.lanes.parquet'], hive_partitioning = false) AS lane_rows POSITIONAL JOIN read_parquet(['derived/references/oracle-1/02fe2dc28bf9b9b24a9e.parquet'], hive_partitioning = false) AS reference_rows)
UNION ALL (SELECT '69ec2d27cdd584a73242' AS run_id, * FROM read_parquet(['facts/data/69ec2d27cdd584a73242.39201225f12f.lanes.parquet'], hive_partitioning = false) AS lane_rows POSITIONAL JOIN read_parquet(['derived/references/oracle-1/f05bc5c3794a178e46cb.parquet'], hive_partitioning = false) AS reference_rows));
-- One row is one kernel of one run, and the lanes that are stored of it. Key: run_id, kernel.
CREATE VIEW run_kernels AS
SELECT
    key AS run_id,
    unnest(
        json_transform(
            body -> 'kernels', '[{"kernel": "VARCHAR", "arity": "INTEGER", "lanes": "BIGINT"}]'
        ),
        recursive := true
    )
FROM stored_facts
WHERE kind = 'run' AND is_first AND NOT is_retired;

-- One row is one input of one run, with its outputs in order. A name that is not one run's is an
-- error, since an empty diff would read as agreement.
CREATE MACRO side_of_diff(prefix) AS TABLE
WITH matching AS (
    SELECT count(*) AS matches, min(run_id) AS run_id, bool_or(is_sweep) AS is_sweep
    FROM runs
    WHERE starts_with(run_id, prefix)
),

named AS (
    SELECT
        CASE
            WHEN matches <> 1 THEN error(format(
                'expected {} to begin the id of one run that is not retired; found {}',
                coalesce(prefix, 'NULL'), matches
            ))
            WHEN is_sweep THEN error('a sweep keeps few lanes: use `ulpmap diff` on sweeps')
            ELSE run_id
        END AS run_id
    FROM matching
),

inputs AS (
    SELECT
        run_id, kernel, in0_bits, in1_bits, in2_bits,
        list_sort(list_distinct(list(out_bits))) AS outputs,
        any_value(ref_bits) AS ref_bits,
        any_value(flushed_bits) AS flushed_bits
    FROM stored_judged_lanes
    WHERE starts_with(run_id, prefix)
    GROUP BY ALL
)

SELECT * EXCLUDE (run_id, lanes)
FROM named
LEFT JOIN inputs USING (run_id)
LEFT JOIN run_kernels USING (run_id, kernel);

-- One row is one difference between two runs, as `ulpmap diff` gives it. Each is named by its id,
-- or a unique prefix. Where an input has several outputs, the unmatched ones are paired off in
-- order, and any left over face the other side's lowest.
CREATE MACRO diff(left_run, right_run) AS TABLE
WITH lefts AS (FROM side_of_diff(left_run)),

rights AS (FROM side_of_diff(right_run)),

unmatched AS (
    SELECT
        kernel, in0_bits, in1_bits, in2_bits,
        coalesce(lefts.arity, rights.arity) AS arity,
        coalesce(lefts.ref_bits, rights.ref_bits) AS ref_bits,
        coalesce(lefts.flushed_bits, rights.flushed_bits) AS flushed_bits,
        lefts.outputs[1] AS lowest_left,
        rights.outputs[1] AS lowest_right,
        unnest([a FOR a IN lefts.outputs IF a NOT IN coalesce(rights.outputs, [])]) AS only_left,
        unnest([b FOR b IN rights.outputs IF b NOT IN coalesce(lefts.outputs, [])]) AS only_right
    FROM lefts
    FULL JOIN rights USING (kernel, in0_bits, in1_bits, in2_bits)
    WHERE lefts.outputs IS DISTINCT FROM rights.outputs
),

paired AS (
    SELECT
        *,
        coalesce(only_left, lowest_left) AS a,
        coalesce(only_right, lowest_right) AS b,
        NOT is_integer_kernel(kernel) AS is_float,
        -- A zero beside a subnormal is a flush, unless zero is the right answer.
        coalesce(ref_bits, 1) & 2147483647 <> 0
        AND greatest(a & 2147483647, b & 2147483647) < 8388608 AS zero_is_flush
    FROM unmatched
)

SELECT
    kernel, [in0_bits, in1_bits, in2_bits][:arity] AS inputs, a AS left, b AS right,
    CASE
        WHEN b IS NULL THEN 'only_left'
        WHEN a IS NULL THEN 'only_right'
        WHEN NOT is_float THEN 'value'
        ELSE difference_class(a, b, flushed_bits || if(zero_is_flush, [0::UINTEGER], []))
    END AS class,
    if(is_float, ulp(a, b), NULL) AS ulp
FROM paired
ORDER BY kernel, inputs, a NULLS FIRST, b NULLS FIRST;

-- One row is one lane beside its reference. With no reference, the last four columns are NULL.
-- An integer kernel has a class, but no distance or error.
CREATE VIEW errors AS
WITH typed AS (
    SELECT *, NOT is_integer_kernel(kernel) AS is_float
    FROM stored_judged_lanes
)
SELECT
    run_id, kernel, lane, in0_bits, in1_bits, in2_bits, out_bits, ref_bits,
    if(is_float, ulp(out_bits, ref_bits), NULL) AS ulp,
    if(is_float, ulp_error(out_bits, ref_bits, residual), NULL) AS error,
    CASE
        WHEN ref_bits IS NULL THEN NULL
        WHEN is_float THEN difference_class(out_bits, ref_bits, flushed_bits)
        ELSE if(out_bits = ref_bits, 'same', 'value')
    END AS class
FROM typed;

CREATE VIEW stored_kernel_stats AS FROM read_parquet(['derived/kernel_stats/a9158af200a74a1eb6c9affc6c0cfc28.parquet'], hive_partitioning = false);
-- One row is one float kernel of one device's run, as `ulpmap stats` gives it.
-- Key: run_id, kernel.
-- `coverage` says whether it is of a sample or of a sweep.
CREATE VIEW kernel_stats AS
SELECT * FROM stored_kernel_stats;

CREATE VIEW stored_lanes AS SELECT filename[-47:-28] AS run_id, * EXCLUDE filename FROM read_parquet(['facts/data/88172c1f09a2dd2ba644.eec1086d24a7.lanes.parquet', 'facts/data/d6f78fdde0457ca44049.4ecf362c6f37.lanes.parquet', 'facts/data/bdbcb4b5c3aa36b6b9ca.098323e7b721.lanes.parquet', 'facts/data/69ec2d27cdd584a73242.39201225f12f.lanes.parquet'], hive_partitioning = false, filename = true);
-- One row is one recorded evaluation. It has no key: a run may hold the same operands twice.
CREATE VIEW lanes AS
SELECT run_id, kernel, lane, in0_bits, in1_bits, in2_bits, out_bits
FROM stored_lanes;

CREATE VIEW stored_rejects AS SELECT filename[-49:-30] AS arrival_id, * EXCLUDE filename FROM read_parquet(['facts/data/655548ced23d680f0d65.d3b8938cf02a.rejects.parquet'], hive_partitioning = false, filename = true);
-- One row is one line that could not be read, in a file that gave a run that is not retired.
-- Key: arrival_id, line. `run_id` is NULL if the file gave several runs.
CREATE VIEW rejects AS
WITH files AS (
    SELECT arrival_id, file, if(count(*) = 1, min(run_id), NULL) AS run_id
    FROM arrivals
    GROUP BY arrival_id, file
    HAVING bool_or(run_id NOT IN (SELECT key FROM stored_facts WHERE is_retired))
)

SELECT file, line, text, reason, run_id, arrival_id
FROM stored_rejects
JOIN files USING (arrival_id)
ORDER BY file, arrival_id, line;

-- One row is one time that a run was retired or restored. Key: run_id, turn. The last turn holds.
CREATE VIEW retirements AS
WITH changes AS (
    SELECT
        unnest(json_transform(body, '{
            "run_id": "VARCHAR", "turn": "INTEGER", "retired": "BOOLEAN", "reason": "VARCHAR"
        }')),
        "at" AS changed_at
    FROM stored_facts
    WHERE kind = 'retirement' AND is_first
)

SELECT *
FROM changes
ORDER BY run_id, turn;

CREATE VIEW stored_sweep_blocks AS SELECT filename[-54:-35] AS run_id, * EXCLUDE filename FROM read_parquet(['facts/data/69ec2d27cdd584a73242.cbb4365cc8cb.sweep_blocks.parquet'], hive_partitioning = false, filename = true);
-- One row is one block of a sweep, with a checksum of its outputs.
-- Key: run_id, kernel, first_bits, key.
CREATE VIEW sweep_blocks AS
SELECT * FROM stored_sweep_blocks;

CREATE VIEW stored_sweep_stats AS SELECT filename[-53:-34] AS run_id, * EXCLUDE filename FROM read_parquet(['facts/data/69ec2d27cdd584a73242.58ba85e4ab10.sweep_stats.parquet'], hive_partitioning = false, filename = true);
-- One row is the lanes of one class in one binade of a sweep.
-- Key: run_id, kernel, sign, binade, class.
CREATE VIEW sweep_classes AS
SELECT *
FROM (
    SELECT run_id, kernel, sign, binade, unnest(classes()) AS class, unnest(classes) AS lanes
    FROM stored_sweep_stats
    WHERE binade IS NOT NULL
)
WHERE lanes > 0;

-- One row is the lanes in one binade of a sweep whose error is over half of `error_up_to` and at
-- most that. The first bin starts at 0, and the last has no limit.
-- Key: run_id, kernel, sign, binade, error_up_to.
CREATE VIEW sweep_histogram AS
WITH bins AS (
    SELECT
        run_id, kernel, sign, binade, len(histogram) AS last_bin,
        generate_subscripts(histogram, 1) AS bin, unnest(histogram) AS lanes
    FROM stored_sweep_stats
    WHERE binade IS NOT NULL
)
SELECT run_id, kernel, sign, binade, if(bin < last_bin, pow(2, bin - 2), NULL) AS error_up_to, lanes
FROM bins
WHERE lanes > 0;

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

-- One row is one kernel of one run, measured against the reference or the baseline.
-- Key: run_id, kernel. Against a baseline, every lane whose bits differ from it has diverged.
CREATE VIEW kernel_scores AS
SELECT run_id, kernel, coverage, lanes, diverged, incomparable, max_ulp, mean_ulp, max_error
FROM kernel_stats
WHERE getvariable('baseline') IS NULL
UNION ALL
SELECT
    run_id, kernel, 'sample', count(grade),
    count(*) FILTER (grade > 0 AND grade < 4294967296),
    count(*) FILTER (grade = 4294967296),
    max(ulp), avg(ulp), NULL
FROM graded_lanes
WHERE getvariable('baseline') IS NOT NULL
GROUP BY run_id, kernel;

-- One row is one device's run that the history looks at. Key: run_id.
-- A series is one device and variant. `position` orders all runs: by the label `order_by` if that
-- is set, leaving out those that lack it, and then by time.
CREATE VIEW timeline AS
WITH described AS (
    SELECT
        run_id, device, driver, host, labels, source_hash, lane_set, is_sweep,
        coalesce(captured_at, ingested_at) AS time,
        coalesce(
            labels[getvariable('order_by')::VARCHAR],
            if(getvariable('order_by')::VARCHAR = 'driver', driver, NULL)
        ) AS step,
        concat_ws(
            ', ', backend, nullif(api, backend), nullif(options, ''), 'width ' || nullif(width, 1),
            nullif(form, 'standard'), 'source ' || md5(source)[:8],
            if(is_sweep, concat_ws(
                ' ', 'sweep', sweep_range, sweep_search_lanes, nullif(sweep_order, 'adjacent'),
                'seed ' || nullif(sweep_seed, 0)
            ), NULL)
        ) AS variant
    FROM runs
    WHERE kind = 'device'
        AND coalesce(run_id IN getvariable('run_ids')::VARCHAR[], true)
        AND (getvariable('baseline') IS NULL OR NOT is_sweep)
)

SELECT
    *,
    dense_rank() OVER (ORDER BY device, variant) AS series,
    row_number() OVER (ORDER BY natural_order(step), time, run_id) AS position
FROM described
WHERE getvariable('order_by') IS NULL
    OR (SELECT if(count(step) > 0, true, error('no run has the label `order_by`')) FROM described)
    AND step IS NOT NULL;

-- One row is one kernel of one run in the timeline. Key: run_id, kernel.
CREATE VIEW timeline_kernels AS
SELECT
    timeline.*, kernel, arity,
    lag(run_id) OVER in_series AS previous_run_id,
    lead(run_id) OVER in_series IS NULL AS is_latest
FROM timeline
JOIN run_kernels USING (run_id)
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
WINDOW in_series AS (PARTITION BY series, kernel ORDER BY position);

-- One row is one kernel of a run, and the last earlier run of its series that had that kernel; or a
-- kernel that the run just before had, and this one lacks. Key: run_id, kernel.
CREATE VIEW successions AS
WITH consecutive AS (
    SELECT run_id, lag(run_id) OVER (PARTITION BY series ORDER BY position) AS previous_run_id
    FROM timeline
),

held AS (SELECT run_id, kernel, arity, previous_run_id FROM timeline_kernels)

SELECT * FROM held WHERE previous_run_id IS NOT NULL
UNION ALL
SELECT consecutive.run_id, before.kernel, before.arity, consecutive.previous_run_id
FROM consecutive
JOIN held AS before ON before.run_id = consecutive.previous_run_id
ANTI JOIN held AS after ON after.run_id = consecutive.run_id AND after.kernel = before.kernel;

-- One row is one succession between samples that are not the same, compared input by input.
-- Key: run_id, kernel. Of several outputs for one input, the worst counts.
CREATE VIEW sample_changes AS
WITH pairs AS (
    SELECT successions.*
    FROM successions
    JOIN timeline AS after USING (run_id)
    JOIN timeline AS before ON before.run_id = previous_run_id
    WHERE NOT after.is_sweep AND after.lane_set <> before.lane_set
),

inputs AS (
    SELECT
        run_id AS source_id, kernel, in0_bits, in1_bits, in2_bits,
        list_sort(list_distinct(list(out_bits))) AS outputs, max(grade) AS grade, max(ulp) AS ulp
    FROM graded_lanes
    WHERE run_id IN (SELECT unnest([run_id, previous_run_id]) FROM pairs)
    GROUP BY ALL
),

before AS (
    SELECT * FROM pairs JOIN inputs USING (kernel) WHERE source_id = previous_run_id
),

after AS (
    SELECT * FROM pairs JOIN inputs USING (kernel) WHERE source_id = run_id
),

compared AS (
    SELECT
        *, before.outputs AS was, after.outputs AS now,
        after.grade - before.grade AS worsening, before.ulp AS ulp_was, after.ulp AS ulp_now
    FROM before
    FULL JOIN after USING (run_id, previous_run_id, kernel, arity, in0_bits, in1_bits, in2_bits)
),

counted AS (
    SELECT
        run_id, previous_run_id, kernel, arity,
        count(was = now) AS common,
        count(*) FILTER (was <> now) AS changed,
        count(*) FILTER (worsening > 0) AS worse,
        count(*) FILTER (worsening < 0) AS better,
        count(*) FILTER (now IS NULL) AS lost,
        count(*) FILTER (was IS NULL) AS gained,
        max(ulp_was) FILTER (now IS NOT NULL) AS max_ulp_before,
        max(ulp_now) FILTER (was IS NOT NULL) AS max_ulp_after,
        -- The input that worsened most, or else that improved most.
        min({
            improved: coalesce(worsening, 0) <= 0, size: -abs(coalesce(worsening, 0)),
            inputs: [in0_bits, in1_bits, in2_bits], was: was, now: now
        }) FILTER (was <> now) AS example
    FROM compared
    GROUP BY ALL
)

SELECT
    * EXCLUDE (arity, example),
    worse > 0 AS has_worse, better > 0 AS has_better, changed > 0 AS has_changed,
    example.inputs[:arity] AS inputs,
    example.was AS outputs_before, example.now AS outputs_after
FROM counted;

-- One row is one input of a run that is not a sweep, with its distinct outputs in order.
-- Key: run_id, kernel, in0_bits, in1_bits, in2_bits.
CREATE VIEW sampled_inputs AS
SELECT
    run_id, kernel, in0_bits, in1_bits, in2_bits,
    list_sort(list_distinct(list(out_bits))) AS outputs
FROM lanes
SEMI JOIN (FROM timeline WHERE NOT is_sweep) USING (run_id)
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
GROUP BY ALL;

-- One row is one succession between sweeps, which have the same inputs. Key: run_id, kernel.
-- Their lanes are not kept, so checksums say whether any changed, and binades which way.
CREATE VIEW sweep_changes AS
WITH pairs AS (
    SELECT * FROM successions SEMI JOIN (FROM timeline WHERE is_sweep) USING (run_id)
),

checksums AS (
    SELECT run_id, kernel, sum(lanes)::BIGINT AS lanes, list(checksum ORDER BY first_bits, key) AS sums
    FROM sweep_blocks
    GROUP BY ALL
),

binades AS (
    SELECT
        run_id, kernel, sign, binade, max_ulp,
        -- classes[2] is zero_sign.
        [incomparable, coalesce(max_ulp, 0), diverged, coalesce(mean_ulp, 0), classes[2]] AS faults
    FROM stored_sweep_stats
    WHERE binade IS NOT NULL
),

trends AS (
    SELECT
        pairs.run_id, pairs.kernel,
        bool_or(true IN [pair[2] > pair[1] FOR pair IN list_zip(was.faults, now.faults)]) AS has_worse,
        bool_or(true IN [pair[2] < pair[1] FOR pair IN list_zip(was.faults, now.faults)]) AS has_better,
        max(was.max_ulp) AS max_ulp_before, max(now.max_ulp) AS max_ulp_after
    FROM pairs
    JOIN binades AS now USING (run_id, kernel)
    JOIN binades AS was
        ON (was.run_id, was.kernel) = (previous_run_id, pairs.kernel)
        AND (was.sign, was.binade) = (now.sign, now.binade)
    GROUP BY ALL
)

SELECT
    pairs.run_id, previous_run_id, pairs.kernel,
    coalesce(now.lanes, 0) AS common, was.lanes - common AS lost, 0 AS gained,
    trends.* EXCLUDE (run_id, kernel), was.sums <> now.sums AS has_changed
FROM pairs
LEFT JOIN checksums AS now USING (run_id, kernel)
LEFT JOIN trends USING (run_id, kernel)
JOIN checksums AS was ON was.run_id = previous_run_id AND was.kernel = pairs.kernel;

CREATE VIEW across_devices AS
-- One row is one kernel on one device and variant, from its latest run; the worst device first.
SELECT kernel, device, variant, driver, run_id, kernel_scores.* EXCLUDE (run_id, kernel)
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
WHERE is_latest
ORDER BY kernel, max_ulp DESC NULLS FIRST, incomparable DESC, max_error DESC, device, variant;

CREATE VIEW across_drivers AS
-- One row is one kernel of one device and variant under one driver, from its latest run there.
SELECT
    device, variant, kernel, driver, step, run_id, kernel_scores.* EXCLUDE (run_id, kernel)
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
QUALIFY position = max(position) OVER (PARTITION BY series, kernel, driver, step)
ORDER BY device, variant, kernel, position;

CREATE VIEW regressions AS
-- One row is one kernel that changed or lost inputs between consecutive runs of a device and variant.
SELECT
    after.device, after.variant, kernel,
    CASE
        WHEN has_worse AND has_better THEN 'mixed'
        WHEN has_worse THEN 'regression'
        WHEN has_better THEN 'fix'
        WHEN has_changed THEN 'changed'
        ELSE 'lost_coverage'
    END AS verdict,
    before.driver AS previous_driver, after.driver, after.step,
    common, changed, worse, better, lost, gained, max_ulp_before, max_ulp_after,
    inputs, outputs_before, outputs_after,
    previous_run_id, run_id
FROM (FROM sample_changes UNION ALL BY NAME FROM sweep_changes) AS changes
JOIN timeline AS after USING (run_id)
JOIN timeline AS before ON before.run_id = previous_run_id
WHERE has_changed OR lost > 0
ORDER BY after.device, after.variant, after.position, kernel;

CREATE VIEW first_change AS
-- One row is one input whose output has changed on a device and variant, and the first run in which it did.
WITH steps AS (
    SELECT
        *,
        [in0_bits, in1_bits, in2_bits][:arity] AS inputs,
        lag(outputs) OVER in_series AS outputs_before,
        lag(run_id) OVER in_series AS run_before
    FROM timeline_kernels
    JOIN sampled_inputs USING (run_id, kernel)
    WHERE coalesce(inputs = getvariable('operands')::UINTEGER[], true)
    WINDOW in_series AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits ORDER BY position)
)

SELECT
    device, variant, kernel, inputs, outputs_before, outputs AS outputs_after, driver, step,
    count(*) OVER same_input AS changes, run_before AS previous_run_id, run_id
FROM steps
WHERE outputs <> outputs_before
WINDOW same_input AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits)
QUALIFY position = min(position) OVER same_input
ORDER BY device, variant, position, kernel, inputs;

CREATE VIEW agreement AS
-- One row is two devices or variants, and whether their latest runs agree bit for bit on common inputs.
WITH latest AS (SELECT * FROM timeline_kernels WHERE is_latest AND NOT is_sweep),

-- Series that gave the same outputs for an input form a camp. Few sets of camps occur, so pairs
-- are counted for each such set, and not for each input.
camps AS (
    SELECT kernel, in0_bits, in1_bits, in2_bits, list_sort(list(series)) AS members
    FROM latest
    JOIN sampled_inputs USING (run_id, kernel)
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

named AS (SELECT DISTINCT series, device, variant FROM latest)

SELECT
    a.device, a.variant, b.device AS other_device, b.variant AS other_variant,
    counted.differing = 0 AS agree,  -- NULL with no common input, which is no evidence.
    coalesce(counted.common, 0) AS common, coalesce(counted.differing, 0) AS differing,
    coalesce(counted.differing_kernels, []) AS differing_kernels
FROM named AS a
JOIN named AS b ON a.series < b.series
LEFT JOIN counted ON (one, other) = (a.series, b.series)
ORDER BY counted.differing NULLS LAST, a.series, b.series;

CREATE VIEW odd_one_out AS
-- One row is one input on which two or more devices or variants agree, and just one other differs.
WITH camps AS (
    SELECT
        kernel, [in0_bits, in1_bits, in2_bits][:arity] AS inputs, outputs,
        count(*) AS members, min(run_id) AS run_id
    FROM timeline_kernels
    JOIN sampled_inputs USING (run_id, kernel)
    WHERE is_latest AND coalesce(inputs = getvariable('operands')::UINTEGER[], true)
    GROUP BY ALL
),

lopsided AS (
    SELECT
        kernel, inputs, arg_min(run_id, members) AS run_id, arg_min(outputs, members) AS outputs,
        arg_max(outputs, members) AS others_outputs, max(members) AS others
    FROM camps
    GROUP BY ALL
    HAVING count(*) = 2 AND min(members) = 1 AND max(members) >= 2
)

SELECT device, variant, kernel, inputs, outputs, others_outputs, others, run_id
FROM lopsided
JOIN timeline USING (run_id)
ORDER BY device, variant, kernel, inputs;

CREATE VIEW nondeterminism AS
-- One row is one kernel of a run that gave an input two answers, or another answer than its repeat did.
-- A repeat has the same device, variant, stated driver, host, labels and source.
WITH answers AS (
    SELECT *, [in0_bits, in1_bits, in2_bits][:arity] AS operands
    FROM timeline_kernels
    JOIN sampled_inputs USING (run_id, kernel)
),

repeats AS (
    SELECT
        run_id, kernel, operands, outputs,
        lag(outputs) OVER alike AS other_outputs, lag(run_id) OVER alike AS other_run_id
    FROM answers
    WHERE driver IS NOT NULL
    WINDOW alike AS (
        PARTITION BY series, driver, host, labels, source_hash, kernel, in0_bits, in1_bits, in2_bits
        ORDER BY position
    )
),

unstable AS (
    SELECT run_id, kernel, NULL AS other_run_id, operands, outputs FROM answers WHERE len(outputs) > 1
    UNION ALL
    SELECT run_id, kernel, other_run_id, operands, list_sort(list_distinct(outputs || other_outputs))
    FROM repeats
    WHERE outputs <> other_outputs
)

SELECT
    device, variant, driver, kernel, count(*) AS unstable_inputs,
    min(operands) AS inputs, arg_min(outputs, operands) AS outputs, run_id, other_run_id
FROM unstable
JOIN timeline USING (run_id)
GROUP BY device, variant, driver, kernel, run_id, other_run_id, position
ORDER BY device, variant, position, kernel, other_run_id NULLS FIRST;
