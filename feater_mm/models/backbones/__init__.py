"""Crops in, a tuple of one stack of feature maps out."""
