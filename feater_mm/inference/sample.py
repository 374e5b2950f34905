"""The packaged photo of a person, on which models are traced, checked and timed."""

import numpy as np

from feater_mm import zoo

SAMPLE_PHOTO = zoo.PACKAGE / "inference" / "data" / "person.jpg"
SAMPLE_BOX = np.array([12, 9, 228, 319], np.float32)
