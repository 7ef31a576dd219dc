-- One row is one lane of the input in the variable `operands`. If there is none, then an empty answer
-- to a question about that input is no good news.
CREATE VIEW lanes_of_operands AS
SELECT run_id, kernel
FROM lanes
JOIN timeline_kernels USING (run_id, kernel)
WHERE is_asked_about([in0_bits, in1_bits, in2_bits][:arity], kernel, dtype);
