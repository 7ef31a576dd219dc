-- One row is a selected run outside the first series, which shows that there are at least two.
SELECT run_id FROM timeline WHERE series > 1 AND run_id IN $selected LIMIT 1;
