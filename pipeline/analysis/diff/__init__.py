"""Comparing two runs bit for bit."""
