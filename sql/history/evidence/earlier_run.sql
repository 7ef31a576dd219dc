-- One row is a selected run that has an earlier run of the same device and variant.
SELECT run_id
FROM appearances
QUALIFY position > min(position) OVER (PARTITION BY series) AND run_id IN $selected
LIMIT 1;
