"""Each command's result as a table for people, in a module named for the command."""
