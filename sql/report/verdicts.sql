-- One row is the verdict of one profile on a row of `latest`.
SELECT
    series, run_id, kernel, profile, profile_id, verdict, verdicts.coverage, violations, note,
    worst_inputs, worst_output, worst_reference
FROM latest
JOIN verdicts USING (run_id, kernel)
ORDER BY series, kernel, profile;
