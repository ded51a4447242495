import json

import numpy as np

from kinemime import Library, Score
from tests.gestures import gesture, save


def test_learn_update_recognize_play_and_convert(kinemime, tmp_path):
    def run(*arguments, status=0):
        done = kinemime(*arguments, "--json", cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    for name, folder in (("point", "first"), ("sweep", "first"), ("wave", "second")):
        for seed, person in enumerate(("ann", "bo", "cy")):
            save(gesture(name, seed), tmp_path / folder / name / f"{person}_1.csv")
    (tmp_path / "first" / "point" / "di_1.csv").write_text("not a table")
    [facts], notes = run("learn", "first", "-o", "moves.kmlib", "--performer", "{performer}_*")
    assert facts["validation"]["confusion"] == [[3, 0], [0, 3]]
    assert "di_1.csv" in notes
    (tmp_path / "first").rename(tmp_path / "gone")
    run("learn", "second", "-o", "moves.kmlib", "--update")

    takes = [save(gesture(name, 9), tmp_path / f"{name}.csv").name for name in ("sweep", "wave", "twist")]
    lines, notes = run("recognize", *takes, "missing.csv", "--library", "moves.kmlib", status=2)
    assert [(line["input"], line["label"]) for line in lines] == [
        *zip(takes, ["sweep", "wave", None], strict=True),
        ("missing.csv", None),
    ]
    assert "missing.csv" in notes

    run("play", "wave", "--library", "moves.kmlib", "--mirror", "--speed", "2", "--repeat", "6", "-o", "wave.npz")
    with np.load(tmp_path / "wave.npz") as motion:
        assert motion["joint_names"][np.ptp(motion["joint_pos"], axis=0).argmax()].startswith("left")
        assert 1.7 < motion["time"][-1] < 2.3
    run("convert", "gone/sweep/ann_1.csv", "--library", "moves.kmlib", "-o", "take.score.json")
    assert list(Score.load(tmp_path / "take.score.json").primitives) == ["sweep"]
    assert "point, sweep, wave" in run("play", "wav", "--library", "moves.kmlib", "-o", "a.npz", status=2)[1]


def test_looking_after_libraries(kinemime, library, tmp_path):
    library.without("wave").save(tmp_path / "a.kmlib")
    library.without("point", "salute").save(tmp_path / "b.kmlib")
    for arguments in ("rename a.kmlib point aim", "remove b.kmlib twist", "merge a.kmlib b.kmlib -o c.kmlib"):
        assert kinemime("library", *arguments.split(), cwd=tmp_path).returncode == 0
    merged = Library.load(tmp_path / "c.kmlib")
    assert merged.names == ("aim", "salute", "stretch", "sweep", "sweep_back", "twist", "wave")
    assert merged["sweep"].shown == 3
    refused = kinemime("library", "rename", "c.kmlib", "aim", "wave", cwd=tmp_path)
    assert (refused.returncode, "already" in refused.stderr) == (2, True)
