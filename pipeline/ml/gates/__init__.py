"""The six gates, which judge a candidate's configs against golden outputs."""
