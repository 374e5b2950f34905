"""MMPose's own ``tools/test.py``, with its arguments, run with the plugin in place."""

import sys

from feater_mm import stock

if __name__ == "__main__":
    stock.run("tools/test.py", sys.argv[1:])
