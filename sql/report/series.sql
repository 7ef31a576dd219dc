-- One row is one series: a device and variant on one host. The series with the newest run comes first.
SELECT
    series, coalesce(device, 'device not stated') AS device, variant, host, is_sweep, count(*) AS runs
FROM timeline
GROUP BY ALL
ORDER BY max(position) DESC;
