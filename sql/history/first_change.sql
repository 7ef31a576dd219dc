-- One row is one input whose output has changed in a timeline, with the first run that changed it.
-- If a driver update made the same change on several hosts, they share the row of the first.
SELECT
    time, host, list_sort(list_distinct(list(host) OVER same_change)) AS hosts,
    * EXCLUDE (time, host, position, change_id),
    max(time) OVER same_change AS last_time
FROM first_change_by_host
WINDOW same_change AS (PARTITION BY device, variant, kernel, inputs, change_id)
QUALIFY position = min(position) OVER same_change
ORDER BY device, variant, position, kernel, inputs;
