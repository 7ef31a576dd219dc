-- One row is the kernels of one device and variant that have one finding for one trait.
SELECT series, trait, finding, list(kernel ORDER BY kernel) AS kernels
FROM latest
JOIN behaviour USING (run_id, kernel)
WHERE finding <> 'not determined'
GROUP BY ALL
ORDER BY series, trait, count(*) DESC, finding;
