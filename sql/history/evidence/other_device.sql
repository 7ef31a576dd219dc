-- One row is a run that was asked about, and is not of the first device and variant.
SELECT run_id FROM timeline WHERE series > 1 AND run_id IN $asked LIMIT 1;
