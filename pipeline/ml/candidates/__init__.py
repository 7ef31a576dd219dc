"""Candidates: reading a user's kernel or callable for an op, and running it."""
