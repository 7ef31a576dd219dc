-- One row is the statistics of one kernel of one result, which is a run or all the parts of a capture.
-- The other columns are those of the part with the largest error. Key: first_part, kernel.
CREATE VIEW result_scores AS
WITH parts AS (
    FROM timeline_kernels
    JOIN kernel_scores USING (run_id, kernel)
    WHERE NOT is_replaced
    -- A part that was sent twice counts once.
    QUALIFY position = max(position) OVER (PARTITION BY first_part, kernel, lane_set)
)

SELECT
    series, capture, first_part, position, kernel, dtype, definition,
    device, variant, host, driver, step, time, run_id, coverage,
    (sum(lanes) OVER whole)::BIGINT AS lanes,
    (sum(diverged) OVER whole)::BIGINT AS diverged,
    (sum(incomparable) OVER whole)::BIGINT AS incomparable,
    max_ulp,
    if(
        count(*) OVER whole = 1,
        parts.mean_ulp,
        sum(parts.mean_ulp * (parts.lanes - parts.incomparable)) OVER whole
        / sum(parts.lanes - parts.incomparable) OVER whole
    ) AS mean_ulp,
    max(max_error) OVER whole AS max_error
FROM parts
WINDOW whole AS (PARTITION BY first_part, kernel)
QUALIFY row_number() OVER (
    whole ORDER BY max_ulp DESC, parts.max_error DESC, parts.incomparable DESC, position DESC
) = 1;
