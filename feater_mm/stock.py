"""Run one of the scripts that ship inside MMPose, unmodified, with the plugin imported first.

python -m feater_mm.stock demo/topdown_demo_with_mmdet.py ARGUMENTS...
"""

import runpy
import sys
from pathlib import Path

from feater_mm.compat import noise
from feater_mm.errors import InputError, exit_on_input_error
from feater_mm.utils.startup import loading

_ALREADY_MIXED = (
    "warning: --amp changes nothing. This config already trains in mixed precision, in bfloat16, "
    "where the hardware has it."
)


@noise.silenced()
def run(script: str, arguments: list[str]) -> None:
    """Run ``mmpose/.mim/<script>`` as a program."""
    with loading():
        import mmpose

        import feater_mm.plugin  # noqa: F401

    path = Path(mmpose.__file__).parent / ".mim" / script
    with exit_on_input_error():
        if not path.is_file():
            raise InputError(f"{path}: expected one of MMPose's scripts, such as tools/train.py.")
        sys.argv = [str(path), *arguments]
        try:
            runpy.run_path(str(path), run_name="__main__")
        except AssertionError as error:
            if "Bfloat16OptimWrapper" in str(error) and "--amp" in arguments:
                print(_ALREADY_MIXED, file=sys.stderr)
                return run(script, [argument for argument in arguments if argument != "--amp"])
            # MMPose reports these two mistakes of the user's by asserting. Others are bugs.
            if "does not exist" in str(error) or "`--amp`" in str(error):
                raise InputError(str(error)) from error
            raise


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    run(sys.argv[1], sys.argv[2:])
