"""From feature maps to heatmaps, skeletons and meshes."""
