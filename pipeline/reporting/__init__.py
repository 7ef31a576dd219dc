"""The HTML report: one self-contained file, made from the derived tables."""
