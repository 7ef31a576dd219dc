"""The HTML report: one self-contained file.

The modules here gather plain data, with the same code that the commands use. The scripts in
assets/ draw it. Start at page.py.
"""
