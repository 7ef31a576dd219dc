-- One row is a run that was asked about, and has an earlier one of its device and variant.
SELECT run_id
FROM appearances
QUALIFY position > min(position) OVER (PARTITION BY series) AND run_id IN $asked
LIMIT 1;
