-- One row is one of `latest` under a profile.
SELECT
    series, run_id, kernel, profile, profile_id, verdict, verdicts.coverage, violations, note,
    worst_inputs, worst_output, worst_reference
FROM latest
JOIN verdicts USING (run_id, kernel)
ORDER BY series, kernel, profile;
