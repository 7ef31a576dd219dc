-- One row is one block of a sweep, with a checksum of its outputs.
-- Key: run_id, kernel, first_bits, key.
CREATE VIEW sweep_blocks AS
SELECT * FROM stored_sweep_blocks;
