from pathlib import Path

import skimage.data

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
PHOTOS = Path(skimage.data.data_dir)
