"""One body for each person, from several calibrated cameras (``docs/cameras.md``)."""
