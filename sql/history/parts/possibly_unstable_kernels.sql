-- One row is one kernel of a sample that may disagree with itself or with a repeat.
-- A repeat has the same device, variant, stated driver, host, labels and source.
CREATE VIEW doubtful_kernels AS
FROM sample_kernels
WINDOW repeats AS (PARTITION BY series, driver, host, labels, source_hash, kernel)
QUALIFY NOT is_steady
    OR driver IS NOT NULL AND min(fingerprint) OVER repeats <> max(fingerprint) OVER repeats;
