"""Small helpers that know nothing about people or models."""
