"""MMPose's own ``tools/train.py``, with its arguments, run with the plugin in place."""

import sys

from feater_mm import stock

if __name__ == "__main__":
    stock.run("tools/train.py", sys.argv[1:])
