-- One row is the latest trial of one config, for one key, device and tolerance matrix, or the winner.
SELECT
    concat_ws(' ', backend, op, dtype, shape, 'batch', batch, 'quant', quant)
        || concat_ws(', ', '', tolerance, device, driver) AS key,
    candidate, config, admitted, problem AS reason, warm_ns, max_ulp, allowance_used,
    batch_invariant, is_current,
    trial_id IN (SELECT trial_id FROM autotune_cache WHERE is_current) AS is_winner
FROM trials
QUALIFY is_winner OR 1 = row_number() OVER (
    PARTITION BY key, tolerance_id, candidate_id, config ORDER BY tried_at DESC, trial_id
)
ORDER BY key, is_winner DESC, is_current DESC, admitted DESC, warm_ns, candidate, config;
