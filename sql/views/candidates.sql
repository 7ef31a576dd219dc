-- One row is one candidate that has been tried or imported, with its source. Key: candidate_id.
CREATE VIEW candidates AS
SELECT candidate_id, min(candidate) AS candidate, min(bundle) AS bundle
FROM stored_candidates
GROUP BY candidate_id;
