"""DuckDB macros, views and queries, installed as package data."""
