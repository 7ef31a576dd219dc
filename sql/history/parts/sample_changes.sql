-- One row is one of `changed_run_pairs`, compared input by input. Key: run_id, previous_run_id, kernel.
-- If a result has several outputs for one input, the worst of them counts. `part_id` and
-- `previous_part_id` are the runs that have the example.
CREATE VIEW sample_changes AS
WITH pairs AS (FROM changed_run_pairs WHERE is_in_this_pass(kernel)),

inputs AS (
    SELECT
        last_part_id AS source_id, kernel, in0_bits, in1_bits, in2_bits,
        list_sort(list_distinct(list(out_bits))) AS outputs, max(grade) AS grade, max(ulp) AS ulp,
        -- The part with the worst output, or else the last. A position is under 2^28.
        arg_max(position, coalesce(2 * grade, 0)::BIGINT * (1 << 28) + position) AS position
    FROM graded_lanes
    JOIN (
        SELECT run_id, kernel, last_part_id, position FROM changed_kernels WHERE is_in_this_pass(kernel)
    ) USING (run_id, kernel)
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
        after.grade - before.grade AS worsening, before.ulp AS ulp_was, after.ulp AS ulp_now,
        before.position AS position_was, after.position AS position_now,
        after.grade = 4294967296 AND before.grade < 4294967296 AS is_newly_incomparable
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
        count(*) FILTER (is_newly_incomparable) AS new_incomparable,
        count(*) FILTER (now IS NULL) AS lost,
        count(*) FILTER (was IS NULL) AS gained,
        max(ulp_was) FILTER (now IS NOT NULL) AS max_ulp_before,
        max(ulp_now) FILTER (was IS NOT NULL) AS max_ulp_after,
        -- The example is the input that got worse by most or, if none did, that improved most.
        min({
            improved: coalesce(worsening, 0) <= 0, size: -abs(coalesce(worsening, 0)),
            inputs: [in0_bits, in1_bits, in2_bits], was: was, now: now,
            position_was: position_was, position_now: position_now
        }) FILTER (was <> now) AS example
    FROM compared
    GROUP BY ALL
)

SELECT
    counted.* EXCLUDE (arity, example),
    before.run_id AS previous_part_id, after.run_id AS part_id,
    worse > 0 AS has_worse, better > 0 AS has_better, changed > 0 AS has_changed,
    example.inputs[:arity] AS inputs,
    example.was AS outputs_before, example.now AS outputs_after
FROM counted
LEFT JOIN appearances AS before ON before.position = example.position_was
LEFT JOIN appearances AS after ON after.position = example.position_now;
