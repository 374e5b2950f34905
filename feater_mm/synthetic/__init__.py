"""Synthetic people with exact labels: training data that needs no licensed dataset."""
