"""Steps that refine tracks over time."""
