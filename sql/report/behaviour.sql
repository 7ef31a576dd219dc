-- One row is one finding for one trait on one device and variant, with the kernels that show it.
SELECT series, trait, finding, list(kernel ORDER BY kernel) AS kernels
FROM latest
JOIN behaviour USING (run_id, kernel)
WHERE finding <> 'not determined'
GROUP BY ALL
ORDER BY series, trait, count(*) DESC, finding;
