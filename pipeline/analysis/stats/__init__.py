"""How far a run's outputs are from the reference."""
