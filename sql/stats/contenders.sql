-- One row is one trial or imported certificate of one fact, with only what ranking needs. Key: trial_id.
SELECT
    trial_id, backend, op, dtype, shape, batch, quant, tolerance, tolerance_id, oracle_version,
    device, driver, candidate, candidate_id, config, admitted, problem, tier, tier4_elements,
    max_ulp, warm_ns, host, tried_at, imported_from, rank, allowance_used, batch_invariant, reads
FROM fact_rows
ORDER BY trial_id;
