import json

import numpy as np
import pytest
from typer.testing import CliRunner

from kinemime import Library, Score, teach
from kinemime.cli.main import app
from kinemime.common.errors import InputError
from kinemime.motion.channels import SLICES
from kinemime.primitives.recognition.offline_recognizer import recognize_features
from kinemime.primitives.recognition.online_recognizer import OnlineRecognizer
from tests.gestures import RIGHT, gesture, save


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


def test_counter_examples_take_a_name_from_a_near_miss_and_leave_the_gesture_its_own(library, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).output

    def names(take):
        known = Library.load("moves.kmlib")
        online = OnlineRecognizer(known)
        estimates = [online.push(*frame) for frame in zip(take.time, take.values, strict=True)]
        return recognize_features(take, known).label, next((each.name for each in estimates if each), None)

    def low_point(seed):
        take = gesture("point", seed)
        take.values[:, RIGHT.start + 1] -= 0.65 * (take.values[:, RIGHT.start] - take.values[0, RIGHT.start])
        return take

    monkeypatch.chdir(tmp_path)
    library.save("moves.kmlib")
    assert names(low_point(20))[0] == "point"
    for seed in (21, 22):
        save(low_point(seed), tmp_path / "not" / f"{seed}.csv")
    save(gesture("point", 1), tmp_path / "not" / "mistake.csv")
    with pytest.raises(InputError, match="--update"):
        run("learn -o moves.kmlib --counter-examples not")
    notes = run("learn -o moves.kmlib --update --counter-examples not")
    assert ("mistake.csv" in notes, "21.csv" in notes) == (True, False)
    run("library remove moves.kmlib twist")
    assert names(low_point(20)) == (None, None)
    assert names(gesture("point", 20)) == ("point", "point")
    taught = teach(Library.load("moves.kmlib"), "low", low_point(23))
    assert (recognize_features(low_point(20), taught).label, taught.counter_examples) == ("low", ())
    run("library remove moves.kmlib --counter-examples")
    assert names(low_point(20))[0] == "point"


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


def test_hands_has_the_fingers_of_a_video_learned_and_is_refused_for_a_table(data, tmp_path):
    video = tmp_path / "signs" / "learn" / "take.mkv"
    video.parent.mkdir(parents=True)
    video.symlink_to(data / "video" / "sign_learn.mkv")
    library = str(tmp_path / "signs.kmlib")
    assert CliRunner().invoke(app, ["learn", str(tmp_path / "signs"), "--hands", "-o", library]).exit_code == 0
    assert np.isfinite(Library.load(library)["learn"].examples[0].values[:, SLICES["right_fingers"]]).any()
    table = save(gesture("wave"), tmp_path / "wave.csv")
    assert "would do nothing" in str(CliRunner().invoke(app, ["recognize", str(table), "--hands"]).exception)
