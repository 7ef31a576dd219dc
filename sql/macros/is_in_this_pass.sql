-- Whether a kernel is in the current pass. `ulpmap history` splits a large question into passes.
CREATE MACRO is_in_this_pass(kernel) AS
    coalesce(kernel IN getvariable('pass_kernels')::VARCHAR[], true);
