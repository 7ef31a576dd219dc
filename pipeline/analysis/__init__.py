"""What can be said about a stored run: diffs, statistics, specification checks and behaviour."""
