"""Admitting and tuning the kernels of machine learning ops, and the autotune cache."""
