-- One row is the lanes of one class in one binade of a sweep.
-- Key: run_id, kernel, sign, binade, class.
CREATE VIEW sweep_classes AS
SELECT *
FROM (
    SELECT run_id, kernel, sign, binade, unnest(classes()) AS class, unnest(classes) AS lanes
    FROM stored_sweep_stats
    WHERE binade IS NOT NULL
)
WHERE lanes > 0;
