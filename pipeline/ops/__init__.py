"""The routines of machine learning: their keys, references, cases and tolerances."""

#: Raise it when a reference, a bound, a case or a gate changes. Older certificates then miss.
VERSION = 1
