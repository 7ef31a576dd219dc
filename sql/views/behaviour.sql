-- One row is one trait of one kernel in one device's sample, as `ulpmap behaviour` gives it.
-- Key: run_id, trait, kernel.
-- A run has rows for every kernel in the catalogue, even if it has no lanes of that kernel. Adding a
-- kernel does not rebuild those runs' stored rows, so the new kernel's rows are added here.
CREATE VIEW behaviour AS
WITH covered AS (
    SELECT run_id, list(DISTINCT kernel) AS kernels
    FROM stored_behaviour
    GROUP BY run_id
),

added AS (
    SELECT run_id, kernel
    FROM covered, (SELECT DISTINCT kernel FROM undetermined_behaviour)
    WHERE kernel NOT IN kernels
)

SELECT * EXCLUDE remaining FROM stored_behaviour
UNION ALL (
    SELECT run_id, undetermined_behaviour.*
    FROM added
    JOIN undetermined_behaviour USING (kernel)
    -- Without this, DuckDB would not keep the stored rows in their order either.
    ORDER BY run_id, trait, kernel
);
