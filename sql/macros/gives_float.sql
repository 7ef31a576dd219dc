-- Whether a kernel's outputs are floats. Only float32 has integer kernels.
CREATE MACRO gives_float(kernel, dtype) AS dtype <> 'f32' OR NOT is_integer_kernel(kernel);
