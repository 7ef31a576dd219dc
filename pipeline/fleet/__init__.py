"""Ingest the files that the user's machines produce, and compare their runs over time."""
