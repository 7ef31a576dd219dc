-- One row is one kernel of a sample whose lanes `nondeterminism` has to read: an input may have two
-- outputs, or the lanes differ from a repeat's. Key: run_id, kernel.
-- A repeat is another run with the same device, variant, stated driver, host, labels and source.
CREATE VIEW possibly_unstable_kernels AS
FROM sample_kernels
WINDOW repeats AS (PARTITION BY series, driver, host, labels, source_hash, kernel)
QUALIFY NOT is_steady
    OR driver IS NOT NULL AND min(fingerprint) OVER repeats <> max(fingerprint) OVER repeats;
