"""Property-based checks of a library's routines: making cases, running them, shrinking failures."""
