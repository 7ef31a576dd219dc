"""Turning the fields that a reader has found into checked lanes, whatever the file's format.

A table's headings are understood by `columns` and `row_filters`, and `table` groups its rows into
runs. `parsers` divides the rows by format. `fields` makes the lanes, with `values` to read each
number. `precision`, `plausibility` and `narrow_bits` catch files that would parse, but would be
judged wrongly.
"""
