-- One row is one input in the table `asked`, with the worst output that its run has for it.
SELECT
    run_id, kernel, role,
    first(out_bits ORDER BY (error IS NULL) = (role = 'incomparable') DESC, error DESC, out_bits) AS output,
    first(ref_bits ORDER BY (error IS NULL) = (role = 'incomparable') DESC, error DESC, out_bits) AS reference
FROM errors
JOIN asked USING (run_id, kernel, in0_bits, in1_bits, in2_bits)
GROUP BY ALL;
