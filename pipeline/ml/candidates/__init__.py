"""A user's kernel for an op: its description, its configs, and running it."""
