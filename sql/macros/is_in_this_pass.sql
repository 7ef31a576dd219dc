-- `ulpmap history` asks of many lanes in several passes, each over the kernels that this lists.
CREATE MACRO is_in_this_pass(kernel) AS
    coalesce(kernel IN getvariable('pass_kernels')::VARCHAR[], true);
