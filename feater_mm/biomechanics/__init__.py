"""What a fitted clip measures: joint angles, markers and strides (``docs/measurements.md``)."""
