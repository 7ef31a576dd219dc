-- One row is a row of `latest` in one of the series in $series, with its largest error in each binade.
-- A slot numbers a binade by its sign and exponent bits. An error of -1 means a NaN against a number.
WITH binades AS (
    SELECT
        series, kernel,
        if(sign = '-', f32_sign() >> f32_fraction_width(), 0) + binade + f32_max_exponent() AS slot,
        if(incomparable > 0, -1, max_error) AS error
    FROM latest
    JOIN binade_stats USING (run_id, kernel)
    WHERE series IN $series
)

SELECT series, kernel, list(slot) AS slots, list(error) AS errors
FROM binades
GROUP BY ALL;
