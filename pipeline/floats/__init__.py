"""The float32 format: bit patterns, rounding, distances, and how values are written."""
