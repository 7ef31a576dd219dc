-- One row is the lanes of one class in one kernel of a device's run. Key: run_id, kernel, class.
CREATE VIEW kernel_classes AS
SELECT *
FROM (
    SELECT run_id, kernel, unnest(classes()) AS class, unnest(classes) AS lanes
    FROM stored_distributions
)
WHERE lanes > 0;
