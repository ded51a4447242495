import re
import shutil
from pathlib import Path

import pytest

import kinemime
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.macarena import MACARENA
from kinemime.pipeline.performance import score_target
from kinemime.pipeline.rendering.performer import render_performer
from tests.gestures import gesture
from tests.pipeline.tracking.scenes import need_models

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL))


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """Short ones, under the names that the examples use."""
    need_models()
    folder, take = tmp_path_factory.mktemp("examples"), gesture("salute", fps=12)
    motion = mannequin_motion(take.time, take.values)
    names = "dance.bvh", "take.bvh", "walk.bvh", "wave.score.json", "gestures/salute/first.bvh"
    kinemime.convert_file(motion, *(folder / name for name in names))
    for name in ("dance.mp4", "three_bows.mp4"):
        render_performer(motion, folder / name, size=(400, 300), fps=12)
    for name in ("g1.urdf", "robot.urdf"):
        (folder / name).write_bytes(kinemime.Robot.load("adonis").urdf.read_bytes())
    return folder


@pytest.mark.parametrize(
    ("page", "outcome"),
    [
        ("control.md", lambda names: len(names["motion"]) > 10),
        ("convert.md", lambda names: Path("dance.gmr.pkl").exists()),
        ("learning.md", lambda names: names["library"].names == ("bow", "salute") and names["found"].label),
        ("reports.md", lambda names: names["pixels"].shape[1] == 2),
        ("robots.md", lambda names: len(names["joint_pos"]) == 20),
        ("tracking.md", lambda names: names["pose"].seen),
    ],
)
def test_the_examples_of_other_pages_run(users_files, tmp_path, monkeypatch, page, outcome):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "own"))
    names = {"target": score_target(kinemime.Score.load(MACARENA))}
    exec(examples_in(page).replace("LiveFrames(0)", "LiveFrames('dance.mp4')"), names)
    assert outcome(names)


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(examples_in("python.md"), {})
    printed = capsys.readouterr().out
    assert "('right_arm', 'oscillation')" in printed and printed.count("hello") == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, _, heading in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
