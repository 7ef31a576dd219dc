"""What BLAS routines and ML ops share: error bounds, metrics, and guards around arrays."""
