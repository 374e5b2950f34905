import json

from tests.workspace import config_of, tool


def test_the_packaged_weights_reach_their_bar_on_lsp(shared, tmp_path):
    (tmp_path / "data").symlink_to(shared / "data")
    tool(
        "test.py",
        config_of("feater-open"),
        "feater://feater-open",
        "--out",
        "scores.json",
        cwd=tmp_path,
    )
    assert json.loads((tmp_path / "scores.json").read_text())["limbs/PCK"] >= 85
