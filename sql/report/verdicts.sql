-- One row is the verdict of one profile on one kernel of one run in the table `wanted`.
SELECT
    run_id, kernel, profile, profile_id, verdict, coverage, judged, unjudged, violations,
    badly_wrong, note, worst_inputs, worst_output, worst_reference
FROM verdicts
SEMI JOIN wanted USING (run_id, kernel)
ORDER BY run_id, kernel, profile;
