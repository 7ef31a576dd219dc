-- One row is one float kernel of one run in the table `wanted`, with its histogram and its largest
-- error in each binade. An error of -1 means a NaN against a number.
WITH binades AS (
    SELECT
        run_id, kernel, list(sign = '-') AS negatives, list(binade) AS binades,
        list(if(incomparable > 0, -1, max_error)) AS errors
    FROM binade_stats
    SEMI JOIN wanted USING (run_id, kernel)
    GROUP BY ALL
)

SELECT binades.*, histogram
FROM binades
JOIN stored_distributions USING (run_id, kernel)
ORDER BY run_id, kernel;
