"""What the commands do. Each is a function that the Python API exports under the same name."""
