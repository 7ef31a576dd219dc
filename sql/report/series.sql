-- One row is one device and variant, the one with the newest run first.
SELECT series, coalesce(device, 'device not stated') AS device, variant, is_sweep, count(*) AS runs
FROM timeline
GROUP BY ALL
ORDER BY max(position) DESC;
