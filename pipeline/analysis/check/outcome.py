"""The old names of gate.py, until their last users have switched."""

from .gate import as_failed_run, ranked, without_lanes
from .gate import problems as objections

__all__ = ["as_failed_run", "objections", "ranked", "without_lanes"]
