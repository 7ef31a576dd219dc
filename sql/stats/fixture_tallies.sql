-- One row is one routine of one suite. Key: routine.
-- A shrunk case only illustrates a failure that is already counted.
SELECT
    routine,
    max(value) FILTER (kind <> 'directed') AS worst,
    count(*) FILTER (kind <> 'directed') AS runs,
    count(*) FILTER (kind <> 'directed' AND verdict = 'fail') AS failed,
    max(value) FILTER (kind = 'directed') AS directed_worst,
    count(*) FILTER (kind = 'directed') AS directed,
    count(*) FILTER (kind = 'directed' AND verdict = 'fail') AS directed_failed,
    count(*) FILTER (verdict = 'known_failure') AS known,
    first(arguments ORDER BY value DESC, arguments)
        FILTER (kind <> 'directed' AND value IS NOT NULL) AS worst_arguments
FROM fact_rows
WHERE kind <> 'shrunk'
GROUP BY routine
ORDER BY routine;
