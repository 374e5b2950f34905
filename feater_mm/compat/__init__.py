"""Workarounds for upstream packages, one cause to a module. None edits an installed file."""
