"""The command line. Module X has the options of `ulpmap X`, and prints what commands/X.py returns.

A command imports its work only when it runs. That keeps --help quick, and lets `devices`,
`capture` and `sweep` run on a machine without polars and DuckDB.
"""
