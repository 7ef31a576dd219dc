"""The user's machines: ingesting their files, and their history."""
