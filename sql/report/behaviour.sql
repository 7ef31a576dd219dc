-- One row is one finding of one trait of one run in the table `wanted`, with the kernels that show it.
SELECT run_id, trait, finding, remaining, list(kernel ORDER BY kernel) AS kernels
FROM stored_behaviour
SEMI JOIN wanted USING (run_id, kernel)
GROUP BY ALL
ORDER BY run_id, trait, count(*) DESC, finding, remaining;
