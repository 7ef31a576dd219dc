-- Whether an input is the one in the variable `operands`. If that is not set, every input is.
-- A number has other bits in another format, so `ulpmap history` sets `kernel_operands` instead: a
-- JSON object that has the bits for each 'DTYPE KERNEL'.
CREATE MACRO is_asked_about(inputs, kernel, dtype) AS
    CASE
        WHEN getvariable('kernel_operands') IS NULL
            THEN coalesce(inputs = getvariable('operands')::UINTEGER[], true)
        ELSE inputs IS NOT DISTINCT FROM
            (getvariable('kernel_operands')::JSON::MAP(VARCHAR, UINTEGER[]))[dtype || ' ' || kernel]
    END;
