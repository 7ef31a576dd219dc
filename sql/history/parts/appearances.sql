-- One row is one run of a device at one position in the history. Key: position.
-- A series is all the runs of one device model and variant. A run with no date appears a second time
-- if it arrives again after another run of its series.
-- `position` numbers the rows in order of time. If the variable `order_by` names a label, the rows
-- are ordered by that label first (its value is `step`), and runs without the label are left out.
CREATE VIEW appearances AS
WITH device_runs AS (
    SELECT
        run_id, model AS device, host, labels, source_hash, lane_set, is_sweep,
        coalesce(runs.driver, nullif(runs.device, model)) AS driver, -- Mesa puts it in the name.
        time,
        concat_ws(
            ', ', backend, nullif(api, backend), nullif(options, ''), 'width ' || nullif(width, 1),
            nullif(form, 'standard'), 'source ' || md5(source)[:8],
            if(is_sweep, concat_ws(
                ' ', 'sweep', sweep_range, sweep_search_lanes, nullif(sweep_order, 'adjacent'),
                'seed ' || nullif(sweep_seed, 0)
            ), NULL)
        ) AS variant
    FROM runs
    JOIN run_times USING (run_id)
    WHERE kind = 'device'
        AND coalesce(run_id IN getvariable('run_ids')::VARCHAR[], true)
        AND coalesce(time <= getvariable('until')::TIMESTAMPTZ, true)
        AND (getvariable('baseline') IS NULL OR NOT is_sweep)
),

with_steps AS (
    SELECT
        *,
        coalesce(
            labels[getvariable('order_by')::VARCHAR],
            if(getvariable('order_by')::VARCHAR = 'driver', driver, NULL)
        ) AS step
    FROM device_runs
    WINDOW in_series AS (PARTITION BY device, variant ORDER BY natural_order(step), time, run_id)
    QUALIFY run_id IS DISTINCT FROM lag(run_id) OVER in_series
)

SELECT
    *,
    dense_rank() OVER (ORDER BY device, variant) AS series,
    row_number() OVER (ORDER BY natural_order(step), time, run_id) AS position
FROM with_steps
WHERE getvariable('order_by') IS NULL
    OR (SELECT if(count(step) > 0, true, error('no run has the label `order_by`')) FROM with_steps)
    AND step IS NOT NULL;
