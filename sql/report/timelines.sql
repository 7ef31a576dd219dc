-- One row is one timeline, with its drivers in the order in which it first had them.
WITH by_driver AS (
    SELECT device, variant, host, driver, count(*) AS runs, min(position) AS first_position
    FROM appearances
    GROUP BY ALL
)

SELECT
    device, variant, host, sum(runs)::BIGINT AS runs,
    coalesce(list(driver ORDER BY first_position) FILTER (driver IS NOT NULL), []) AS drivers
FROM by_driver
GROUP BY device, variant, host
ORDER BY device, variant, natural_order(host) NULLS FIRST, host;
