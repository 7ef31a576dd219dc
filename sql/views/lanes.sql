-- One row is one recorded evaluation. It has no key: a run may hold the same operands twice.
CREATE VIEW lanes AS
SELECT run_id, kernel, lane, in0_bits, in1_bits, in2_bits, out_bits
FROM stored_lanes;
