"""Nothing is destroyed that cannot be made again, and a command can still be run over its own output."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from kinemime import Library, Performer, Score, convert_file, teach
from kinemime.cli.main import app
from kinemime.common.errors import InputError, KinemimeError
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.settings import Settings
from tests.disks import files_of_at_most
from tests.gestures import gesture, learned, save
from tests.pipeline.formats.recordings import Recording, save_bvh


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frames in (("a.bvh", 20), ("b.bvh", 24)):
        save_bvh(Recording(frames), tmp_path / name)


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forget_what_was_written(monkeypatch, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("another home")
    monkeypatch.setattr("kinemime.common.outputs.default_cache_folder", lambda: elsewhere)


def test_a_forgotten_output_name_replaces_no_recording(tmp_path):
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"a\.bvh: .* another input"):
        run("convert -o a.bvh b.bvh")
    assert contents(tmp_path) == before


def test_scripts_overwrite_their_own_results_and_leave_nothing_else(tmp_path):
    for command in ("a.bvh", "a.bvh --fps 10", "b.bvh"):
        run(f"convert {command} -o out/take.bvh -o take.npz -o take.score.json")
    for fps in (10, 20):
        run(f"convert a.bvh -o a_clean.bvh --fps {fps}")
    assert set(contents(tmp_path)) == {"a.bvh", "b.bvh", "a_clean.bvh", "out/take.bvh", "take.npz", "take.score.json"}


def test_the_same_command_runs_again_on_another_machine(tmp_path, monkeypatch, tmp_path_factory):
    run(command := "convert a.bvh -o a_clean.bvh -o a.npz -o a.report.html")
    before = contents(tmp_path)
    forget_what_was_written(monkeypatch, tmp_path_factory)
    run(command)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("convert a.bvh -o take.score.json", "take.score.json"),
        ("convert a.bvh -o take.pose.csv", "take.pose.csv"),
        ("compare a.bvh b.bvh -o page.html", "page.html"),
        ("recognize a.bvh -o page.html", "page.html"),
        ("calibrate camera --print board.png", "board.png"),
    ],
)
def test_files_that_are_not_ours_or_were_edited_are_all_kept(tmp_path, caplog, command, name):
    (path := tmp_path / name).write_bytes(b"the user's own")
    run(command)
    path.write_bytes(edited := path.read_bytes() + b" ")
    run(command)
    run(command)
    kept = {backup.name: backup.read_bytes() for backup in tmp_path.glob("*.old")}
    assert kept == {f"{name}.old": b"the user's own", f"{name}.2.old": edited}
    assert f"{name}.2.old" in caplog.text


def test_a_recording_whose_source_is_gone_is_kept(tmp_path):
    run("convert a.bvh -o take.pose.csv")
    only_copy = (tmp_path / "take.pose.csv").read_bytes()
    (tmp_path / "a.bvh").unlink()
    run("convert b.bvh -o take.pose.csv")
    assert (tmp_path / "take.pose.csv.old").read_bytes() == only_copy


def test_saving_from_python_keeps_a_calibration_and_an_edited_score(tmp_path):
    for length in (0.25, 0.3, 0.3):
        Performer(bones={"forearm": length}).save("me.toml")
    assert Performer.load("me.toml.old").bones == {"forearm": 0.25}
    for seconds in (1, 2):
        Score(seconds, 30, ()).save(path := tmp_path / "a.score.json")
    path.write_text(path.read_text().replace("30", "25"))
    Score(3, 30, ()).save(path)
    assert Score.load("a.score.json.old").fps == 25
    assert len(list(tmp_path.glob("*.old"))) == 2


def test_a_batch_leaves_files_that_it_never_wrote(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "a.pose.csv").write_text("recorded live")
    for _ in range(2):
        result = convert_batch([tmp_path / "a.bvh", tmp_path / "b.bvh"], out, [".pose.csv"], Settings(), workers=1)
        assert ["did not write it" in failure.error for failure in result.failed] == [True]
    assert (out / "a.pose.csv").read_text() == "recorded live"
    assert result.skipped == [str(tmp_path / "b.bvh")]


def test_a_dataset_is_replaced_around_the_users_files(tmp_path):
    import pandas

    run("convert a.bvh b.bvh -o set.lerobot --workers 1")
    dataset = tmp_path / "set.lerobot"
    mine = {".git/HEAD": b"ref", "README.md": b"card", "meta/notes.txt": b"notes"}
    for name, content in {**mine, "data/chunk-000/file-007.parquet": b"a real robot's episode"}.items():
        (dataset / name).parent.mkdir(exist_ok=True)
        (dataset / name).write_bytes(content)
    run("convert b.bvh -o set.lerobot")
    assert mine.items() <= contents(dataset).items()
    assert list(contents(dataset / "earlier").values()) == [b"a real robot's episode"]
    assert (
        len(pandas.read_parquet(dataset / "data"))
        == json.loads((dataset / "meta/info.json").read_text())["total_frames"]
    )


@pytest.mark.parametrize("name", ["take.pose.csv", "set.lerobot"])
def test_a_full_disk_leaves_an_edited_output_as_it_was(tmp_path, name):
    convert_file("a.bvh", name)
    (tmp_path / name / "meta/info.json" if name == "set.lerobot" else tmp_path / name).write_text("edited")
    before = contents(tmp_path)
    with files_of_at_most(500), pytest.raises((KinemimeError, OSError)):
        convert_file("b.bvh", name)
    assert contents(tmp_path) == before


def test_merging_into_a_library_keeps_what_it_was_taught(tmp_path):
    learned(["point"], 1).save("a.kmlib")
    run(merge := "library merge a.kmlib -o mine.kmlib")
    run("library rename a.kmlib point aim")
    run(merge)
    assert Library.load("mine.kmlib").names == ("aim",)
    Library.update("mine.kmlib", lambda library: teach(library, "salute", gesture("salute")))
    for _ in range(2):
        run(merge)
        assert Library.load("mine.kmlib").names == ("aim", "salute")


def test_forgetting_update_loses_no_library(tmp_path):
    for name in ("point", "salute", "sweep", "sweep"):
        save(gesture(name), tmp_path / name / name / "1.csv")
        run(f"learn {name} -o mine.kmlib")
    kept = {path.name: Library.load(path).names for path in tmp_path.glob("mine.*")}
    assert kept == {"mine.kmlib.old": ("point",), "mine.kmlib.2.old": ("salute",), "mine.kmlib": ("sweep",)}
    before = contents(tmp_path)
    with files_of_at_most(2000), pytest.raises(OSError, match=r"too large.*mine\.kmlib"):
        run("learn point -o mine.kmlib")
    assert contents(tmp_path) == before


def test_updates_at_once_keep_both_gestures(tmp_path, caplog):
    save(gesture("point"), tmp_path / "examples" / "point" / "1.csv")
    has_loaded = threading.Event()

    def slowly(library):
        has_loaded.set()
        while "Waiting" not in caplog.text and not other.done():
            threading.Event().wait(0.01)
        return teach(library, "salute", gesture("salute"))

    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(lambda: has_loaded.wait() and run("learn examples -o mine.kmlib --update"))
        Library.update("mine.kmlib", slowly)
        other.result()
    assert Library.load("mine.kmlib").names == ("point", "salute")
    assert not list(tmp_path.glob("*.old"))
