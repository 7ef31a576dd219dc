-- One row is one case of one routine, as a library ran it. Key: suite_id, routine, kind, name.
CREATE VIEW fixture_runs AS
SELECT * FROM stored_fixture_runs;
