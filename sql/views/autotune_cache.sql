-- One row is the best admitted candidate and config for one key, under one tolerance matrix, of
-- those that one device certified. Key: the key's six columns, tolerance_id, device, driver.
-- Times are never ranked across devices. A test holds this equal to ml/cache/ranking.py.
-- A winner under older gates is shown, with is_current false, until its key is tried again.
CREATE VIEW autotune_cache AS
WITH each_once AS (
    SELECT
        *,
        imported_from IS NOT NULL AS inherited,
        (versioned_op(op), oracle_version) IN (FROM op_versions) AS is_current,
        (backend, op, dtype, shape, batch, quant) AS key,
        (key, tolerance_id, oracle_version, candidate_id, config, reads) AS subject,
        coalesce(problem = 'numerical', false) AS is_wrong
    FROM stored_contenders
    WHERE problem IS DISTINCT FROM 'latency'
    QUALIFY row_number() OVER (PARTITION BY trial_id ORDER BY inherited, rank DESC) = 1
),

-- A config that is wrong at a shape inside a range is wrong for that range too.
wrong_inside AS (
    SELECT DISTINCT ranges.subject, wrong.device, wrong.driver
    FROM (FROM each_once WHERE admitted AND contains(shape, '..')) AS ranges
    JOIN (FROM each_once WHERE is_wrong) AS wrong
        USING (backend, op, dtype, batch, quant, tolerance_id, oracle_version, candidate_id, config)
    WHERE ranges.reads IS NOT DISTINCT FROM wrong.reads
        AND shape_covers(ranges.op, ranges.shape, wrong.shape)
),

with_history AS (
    SELECT
        *,
        bool_or(is_wrong) OVER (PARTITION BY subject) AS wrong_anywhere,
        max(oracle_version) OVER on_key AS newest_version,
        bool_or(is_current) OVER on_key AS is_retried,
        bool_or(is_wrong) OVER on_device AS wrong_there,
        arg_max(admitted, (tried_at, trial_id)) FILTER (NOT inherited) OVER on_device AS last_passed
    FROM each_once
    WINDOW
        on_device AS (PARTITION BY subject, device, driver),
        on_key AS (PARTITION BY key, tolerance, device, driver)
),

eligible AS (
    SELECT *
    FROM with_history
    WHERE admitted AND coalesce(last_passed, true)
        AND (is_current OR (NOT is_retried AND oracle_version = newest_version))
        AND NOT wrong_there AND NOT (inherited AND wrong_anywhere)
        AND NOT EXISTS (
            FROM wrong_inside AS wrong
            WHERE wrong.subject IS NOT DISTINCT FROM with_history.subject AND (
                inherited
                OR (wrong.device, wrong.driver)
                    IS NOT DISTINCT FROM (with_history.device, with_history.driver)
            )
        )
    QUALIFY row_number() OVER (
        PARTITION BY subject, device, driver, tier, inherited ORDER BY tried_at DESC, trial_id DESC
    ) = 1
)

SELECT
    backend, op, dtype, shape, batch, quant, tolerance, device, driver, candidate, config, admitted,
    warm_ns, max_ulp, inherited, tier, tier4_elements, host, tried_at, trial_id, candidate_id,
    tolerance_id, oracle_version, allowance_used, batch_invariant, is_current
FROM eligible
QUALIFY row_number() OVER (
    PARTITION BY key, tolerance_id, device, driver
    ORDER BY is_current DESC, inherited, warm_ns, rank, trial_id
) = 1
ORDER BY backend, op, dtype, shape, batch, quant, tolerance, tolerance_id, device, driver;
