"""Finding a small C function that gives a device's bits for a unary kernel.

`job` is the whole command. `inference` gives each range of inputs one of the `rules`. The rule that
covers most binades is one of the `reductions`, and `tables` fits what no rule explains.
"""
