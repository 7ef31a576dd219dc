"""Admitting and tuning ML kernels, and the autotune cache. Start at admission.py."""
