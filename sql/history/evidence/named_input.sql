-- One row is a run that was asked about, and has the input that `operands` names.
SELECT run_id
FROM lanes
JOIN timeline_kernels USING (run_id, kernel)
WHERE [in0_bits, in1_bits, in2_bits][:arity] = getvariable('operands')::UINTEGER[]
    AND run_id IN $asked
LIMIT 1;
