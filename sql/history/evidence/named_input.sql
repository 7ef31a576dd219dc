-- One row is a selected run that has the input in the variable `operands`.
SELECT run_id
FROM lanes
JOIN timeline_kernels USING (run_id, kernel)
WHERE [in0_bits, in1_bits, in2_bits][:arity] = getvariable('operands')::UINTEGER[]
    AND run_id IN $selected
LIMIT 1;
