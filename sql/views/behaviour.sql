-- One row is one trait of one kernel in one device's sample, as `ulpmap behaviour` gives it.
-- Key: run_id, trait, kernel.
CREATE VIEW behaviour AS
SELECT * FROM stored_behaviour;
