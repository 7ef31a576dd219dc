-- One row is one kernel of one device's run under one profile, as `ulpmap check` gives it.
-- Key: run_id, profile, kernel.
-- A run has `exact`, the shipped profiles for its language, and any that it was swept with.
CREATE VIEW verdicts AS
SELECT * FROM stored_verdicts;
