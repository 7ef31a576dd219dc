"""The old names of completeness.py, until their last users have switched."""

from .completeness import NO_REFERENCE, UNREADABLE_LABEL, Completeness, unreadable_lines
from .completeness import SkipReason as Reason

__all__ = ["NO_REFERENCE", "UNREADABLE_LABEL", "Account", "Reason", "unreadable_lines"]


class Account(Completeness):
    objections = Completeness.problems
