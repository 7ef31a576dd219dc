"""Making cases: the arguments that a routine is called with, random or directed at an edge."""
