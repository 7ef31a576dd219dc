"""Judging candidates through the six gates, and choosing among the certificates that result."""
