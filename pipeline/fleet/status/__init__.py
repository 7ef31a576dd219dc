"""The state of each host's devices. rows.py joins the problems that the other modules find."""
