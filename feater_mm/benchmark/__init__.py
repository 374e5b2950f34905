"""``feater benchmark``. Times are in H, so that they compare across machines."""
