-- One row is a row of `latest` in one of the series in $series, with its largest error in each binade.
-- An error of -1 means a NaN against a number.
WITH binades AS (
    SELECT
        series, kernel, sign = '-' AS is_negative, binade,
        if(incomparable > 0, -1, max_error) AS error
    FROM latest
    JOIN binade_stats USING (run_id, kernel)
    WHERE series IN $series
)

SELECT series, kernel, list(is_negative) AS negatives, list(binade) AS binades, list(error) AS errors
FROM binades
GROUP BY ALL;
