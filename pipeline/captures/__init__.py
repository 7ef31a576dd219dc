"""Running kernels on chosen operands, and storing every lane."""
