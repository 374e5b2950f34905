"""Feature maps in, refined maps of the same size out."""
