-- One row is one fact of any kind, in the order in which this warehouse got them. Key: kind, id.
CREATE VIEW facts AS
SELECT sequence, kind, key AS id, "at" AS made_at
FROM stored_facts
WHERE is_first
ORDER BY sequence, kind, id;
