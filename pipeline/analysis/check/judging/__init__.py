"""Applying a profile to lanes, and counting the outcomes. Start at lane_verdicts.py."""
