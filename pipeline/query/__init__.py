"""Finding what the user asks about: the run that a name means, and SQL over the warehouse."""
