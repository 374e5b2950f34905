import os
import subprocess
import sys

# A second process could read the file at the moment that it gets its name.
READ_AS_IT_APPEARS = """
import pathlib, pickle, sys

def read(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".pickle"):
        print("start" in pickle.loads(pathlib.Path(arguments[0]).read_bytes()))

sys.addaudithook(read)
import feater_mm, yapf
"""


def test_yapfs_cached_grammars_are_whole_when_they_appear(tmp_path):
    fresh = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, "-c", READ_AS_IT_APPEARS]
    first, second = (subprocess.check_output(command, env=fresh, text=True) for _ in range(2))
    assert first.split() == ["True", "True"]
    assert not second  # It loaded them.
