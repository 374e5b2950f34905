"""The photo that most tests look at."""

from PIL import ExifTags, Image

from tests.paths import PHOTOS

ASTRONAUT = PHOTOS / "astronaut.png"
BOX = [20, 15, 365, 511]
CELL = 22  # of the heatmaps, in pixels of this photo
# Model-labelled by looking at the photo.
LANDMARKS = {
    "nose": (224, 127),
    "left_eye": (247, 103),
    "right_eye": (203, 101),
    "left_shoulder": (325, 260),
    "right_shoulder": (100, 245),
}


def tagged(image, path, tags, orientation=1):
    """Save a picture with these tags of a camera's."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update(tags)
    image.save(path, exif=exif, quality=95)
    return path
