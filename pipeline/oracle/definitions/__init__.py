"""The oracle for kernels that are declared by a definition."""
