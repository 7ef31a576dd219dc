"""What BLAS routines and ML ops share: references with error bounds, and metrics."""
