-- One row is one run of a device at one position in the history. Key: position.
-- A series is one timeline: all the runs of one device model and variant on one host. A variant
-- has one dtype, and one definition for each name. A run with no date appears a second time if it
-- arrives again after another run of its series.
-- `position` numbers the rows in order of time. If the variable `order_by` names a label, the rows
-- are ordered by that label first (its value is `step`), runs without the label are left out, and a
-- series has the runs of every host.
-- `capture` numbers the captures of a series: a host's dated runs that follow each other within three
-- minutes share a number. So do all the samples of one label's value, such as the shards of a build, if
-- they have different inputs. Inputs that come again within twelve hours are a shard that was retried,
-- but after that they show that the value is shared by a series of nights.
-- Unless they all have the same inputs, the samples of one capture, driver and source are parts of one
-- result. So are shards with different drivers, unless two drivers ran the same inputs. Parts share
-- `first_part`, the position of the first. A part `is_replaced` if its host later wrote over its file with
-- another part for the same inputs, as in `Run.replaces`.
CREATE VIEW appearances AS
WITH device_runs AS (
    SELECT
        run_id, model AS device, host, labels, source_hash, input_set, lane_set, is_sweep, dtype,
        coalesce(runs.driver, nullif(runs.device, model)) AS driver, -- Mesa puts it in the name.
        time, ingested_at, captured_at IS NOT NULL AS is_dated,
        if(getvariable('order_by') IS NULL, host, NULL) AS series_host,
        -- This must match `Run.variant` in pipeline/warehouse/run.py.
        concat_ws(
            ', ', backend, nullif(api, backend), nullif(options, ''), 'width ' || nullif(width, 1),
            nullif(form, 'standard'), 'source ' || md5(source)[:8], nullif(dtype, 'f32'),
            'via ' || computed_in,
            'definitions ' || md5(nullif(array_to_string([
                each.key || '=' || each.value FOR each IN list_sort(map_entries(definitions))
            ], chr(10)), ''))[:8],
            if(is_sweep, concat_ws(
                ' ', 'sweep', sweep_range, sweep_search_lanes, if(sweep_adaptive, 'adaptive', NULL),
                nullif(sweep_order, 'adjacent'), 'seed ' || nullif(sweep_seed, 0)
            ), NULL)
        ) AS variant
    FROM runs
    JOIN run_times USING (run_id)
    WHERE kind = 'device'
        AND time <= now() + INTERVAL 1 DAY -- A later date is from a wrong clock.
        AND coalesce(run_id IN getvariable('run_ids')::VARCHAR[], true)
        AND coalesce(time <= getvariable('until')::TIMESTAMPTZ, true)
        AND (getvariable('baseline') IS NULL OR NOT is_sweep)
),

with_steps AS (
    SELECT
        *,
        coalesce(
            labels[getvariable('order_by')::VARCHAR],
            CASE getvariable('order_by')::VARCHAR
                WHEN 'driver' THEN driver
                WHEN 'time' THEN strftime(time, '%Y-%m-%d %H:%M:%S')
            END
        ) AS step
    FROM device_runs
    WINDOW in_series AS (
        PARTITION BY device, variant, series_host
        ORDER BY natural_order(step), time, ingested_at, run_id
    )
    QUALIFY run_id IS DISTINCT FROM lag(run_id) OVER in_series
),

numbered AS (
    SELECT
        * EXCLUDE (ingested_at, series_host),
        dense_rank() OVER (ORDER BY device, variant, series_host) AS series,
        row_number() OVER (ORDER BY natural_order(step), time, ingested_at, run_id) AS position
    FROM with_steps
    WHERE getvariable('order_by') IS NULL
        OR (SELECT if(count(step) > 0, true, error('no run has the label `order_by`')) FROM with_steps)
        AND step IS NOT NULL
),

with_gaps AS (
    SELECT
        * EXCLUDE is_dated,
        -- This must match `SAME_CAPTURE` in pipeline/fleet/timelines.py.
        is_dated AND time <= lag(time) OVER on_host + INTERVAL 3 MINUTE
            AND (getvariable('order_by') = 'time' OR step IS NOT DISTINCT FROM lag(step) OVER on_host)
            AS joins_previous
    FROM numbered
    WINDOW on_host AS (PARTITION BY series, host ORDER BY position)
),

with_starts AS (
    SELECT
        * EXCLUDE joins_previous,
        max(position) FILTER (joins_previous IS NOT true)
            OVER (PARTITION BY series, host ORDER BY position) AS capture_start
    FROM with_gaps
),

shards AS (
    SELECT
        series, step, min(position) AS shard_start, max(time) - min(time) AS span,
        count(DISTINCT driver) AS drivers
    FROM with_starts
    WHERE getvariable('order_by') NOT IN ('time', 'driver') AND NOT is_sweep
    GROUP BY series, step, input_set
),

sharded_steps AS (
    SELECT series, step, min(shard_start) AS step_start, max(drivers) <= 1 AS joins_drivers
    FROM shards
    GROUP BY series, step
    HAVING count(*) > 1 AND max(span) < INTERVAL 12 HOUR
),

last_files AS (
    SELECT run_id, arg_max(file, arrived_at) AS file, max(arrived_at) AS arrived_at
    FROM arrived_runs
    GROUP BY run_id
),

with_shards AS (
    SELECT
        with_starts.* REPLACE (coalesce(step_start, capture_start) AS capture_start), joins_drivers
    FROM with_starts
    LEFT JOIN sharded_steps USING (series, step)
),

with_parts AS (
    SELECT
        with_shards.* EXCLUDE joins_drivers,
        NOT is_sweep AND min(input_set) OVER same_code <> max(input_set) OVER same_code AS is_part,
        if(is_part, min(position) OVER same_code, position) AS first_part,
        file <> 'standard input' AND arrived_at < max(arrived_at) OVER same_file AS is_written_over
    FROM with_shards
    LEFT JOIN last_files USING (run_id)
    WINDOW
        same_code AS (PARTITION BY capture_start, if(joins_drivers, NULL, driver), source_hash),
        same_file AS (PARTITION BY capture_start, host, driver, source_hash, input_set, file)
)

SELECT
    * EXCLUDE (capture_start, is_part, is_written_over),
    dense_rank() OVER (PARTITION BY series ORDER BY capture_start) AS capture,
    is_part AND is_written_over IS true AS is_replaced
FROM with_parts;
