import pytest

from feater_mm.cli.jobs import plan
from feater_mm.outputs import KINDS
from tests import clips
from tests.results import write


def test_results_never_replace_an_input_or_each_other(tmp_path):
    names = ["a/x.jpg", "b/x.jpg", "b/X.png", "b/x-2.jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True), (tmp_path / name).touch()
    jobs = plan([tmp_path / name for name in [*names, "a"]], tmp_path / "out")
    assert [job.stem.name for job in jobs] == ["x", "x-3", "X-4", "x-2"]
    assert (
        plan([tmp_path / "a"], tmp_path / "b")[0].stem.name == "x-3"
    )  # b's photos are in the way.


@pytest.mark.parametrize("is_video", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_rerun_replaces_only_its_own_results(kind, is_video, tmp_path):
    first, second = tmp_path / "x.png", tmp_path / "x.gif"
    first.touch(), second.touch()
    (job,) = plan([first], tmp_path / "out")
    frames = clips.frames_of([0], [[clips.person(clips.pose(), (0, 0, 4))]])
    write(frames, job.stem, [kind], is_video=is_video, source=job.mark)
    assert [plan([path], tmp_path / "out")[0].stem.name for path in (first, second)] == ["x", "x-2"]
