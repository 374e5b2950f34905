"""DC-GNet (arXiv 2108.12384): a graph network that moves a mesh's vertices directly.

``docs/dcgnet.md`` tells the paper's choices from ours.
"""
