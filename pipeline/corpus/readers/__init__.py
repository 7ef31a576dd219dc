"""One reader for each file format. Each finds a file's fields and passes them to `parsing`.

`text` decides whether a text file is `obs`, `delimited` (CSV) or `json_lines`. Those three get
their input from `lines` and `cells`. `feather`, `npz` and Parquet go through `arrow_table`.
"""
