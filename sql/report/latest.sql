-- One row is one run that is the latest of its timeline to have some kernels, oldest run first.
SELECT run_id, list(kernel ORDER BY kernel) AS kernels
FROM timeline_kernels
WHERE is_latest
GROUP BY run_id, position
ORDER BY position;
