-- One row is one of `changed_run_pairs`, compared input by input. Key: run_id, previous_run_id, kernel.
-- If a run has several outputs for one input, the worst of them counts.
CREATE VIEW sample_changes AS
WITH pairs AS (FROM changed_run_pairs WHERE is_in_this_pass(kernel)),

inputs AS (
    SELECT
        run_id AS source_id, kernel, in0_bits, in1_bits, in2_bits,
        list_sort(list_distinct(list(out_bits))) AS outputs, max(grade) AS grade, max(ulp) AS ulp
    FROM graded_lanes
    SEMI JOIN (FROM changed_kernels WHERE is_in_this_pass(kernel)) USING (run_id, kernel)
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
