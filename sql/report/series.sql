-- One row is one series: a device and variant. The series with the newest run comes first.
SELECT series, coalesce(device, 'device not stated') AS device, variant, is_sweep, count(*) AS runs
FROM timeline
GROUP BY ALL
ORDER BY max(position) DESC;
