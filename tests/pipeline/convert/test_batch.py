import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from kinemime.common.errors import InputError
from kinemime.common.worker_pool import run_here
from kinemime.pipeline.convert.batch import convert_batch, convert_to_dataset
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.formats.readers.reader_table import load
from tests.pipeline.formats.recordings import SAVERS, Recording, save_bvh


def folder_of(tmp_path, count, frames=20):
    (folder := tmp_path / "takes").mkdir()
    save_bvh(Recording(frames), first := folder / "0.bvh")
    for number in range(1, count):
        (folder / f"{number}.bvh").write_bytes(first.read_bytes())
    return folder


def here(inputs, folder, endings=(".pose.csv",), settings=None):
    return convert_batch(inputs, folder, endings, settings or Settings(), workers=1)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_layout_is_kept_and_takes_of_one_name_are_told_apart(tmp_path):
    (inner := (folder := folder_of(tmp_path, 1)) / "day 2").mkdir()
    for name in ("take.bvh", "take.amc", "take.pose.csv"):
        SAVERS[name](Recording(), inner / name)
    (inner / "._take.bvh").write_bytes(b"left by macOS")
    here([folder], out := tmp_path / "out")
    names = {path.relative_to(out).as_posix() for path in out.rglob("*.csv")}
    assert names == {"0.pose.csv", *(f"day 2/take_{ending}.pose.csv" for ending in ("bvh", "amc", "csv"))}


def test_only_what_changed_is_converted_again(tmp_path):
    folder = folder_of(tmp_path, 3)
    out = folder / "out"
    assert len(here([folder], out).converted) == 3
    save_bvh(Recording(30), folder / "1.bvh")
    (out / "2.pose.csv").unlink()
    assert here([folder], out).skipped == [str(folder / "0.bvh")]
    assert len(here([folder], out, settings=Settings(fps=10)).converted) == 3


def test_a_batch_never_overwrites_an_input(tmp_path):
    with pytest.raises(InputError, match="overwrite an input"):
        here([folder := folder_of(tmp_path, 2)], folder, [".bvh"])


def test_takes_gather_into_one_dataset(tmp_path):
    (folder := folder_of(tmp_path, 3)).joinpath("1.bvh").write_text("broken")
    result = convert_to_dataset([folder], path := tmp_path / "all.lerobot", Settings(), here)
    assert len(result.failed) == 1
    assert json.loads((path / "meta/info.json").read_text())["total_episodes"] == 2
    assert set(tmp_path.iterdir()) == {folder, path, tmp_path / "all.verdicts.csv"}


def test_a_job_that_kills_its_worker_stops_no_other():
    jobs = ["1 + 1", "__import__('os')._exit(9)", "2 + 2", "3 + 3"]
    assert dict(run_here(eval, jobs, workers=2)) == dict(zip(jobs, (2, None, 4, 6), strict=True))


def test_a_killed_run_leaves_no_worker_and_resumes_past_a_bad_file(kinemime, tmp_path):
    folder, out = folder_of(tmp_path, 30, frames=500), tmp_path / "out"
    (folder / "bad.bvh").write_text("HIERARCHY")
    arguments = ["convert", folder, "-o", out, "--format", "pose.csv", "--workers", "2", "--json"]
    with subprocess.Popen([sys.executable, "-m", "kinemime", *arguments], stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: any(out.glob("*.csv")))
        workers = psutil.Process(run.pid).children()
        run.kill()
    wait_for(lambda: all(not worker.is_running() or worker.status() == "zombie" for worker in workers))
    finished = {path: path.stat().st_mtime_ns for path in out.glob("*.csv")}

    done = kinemime(*arguments)
    result = json.loads(done.stdout)
    assert done.returncode == 2
    assert [failure["input"] for failure in result["failed"]] == [str(folder / "bad.bvh")]
    assert len(result["skipped"]) == len(finished) < 30
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert [len(load(path)) for path in out.rglob("*.csv")] == [500] * 30


def test_dask_finishes_when_a_worker_is_killed(tmp_path):
    from distributed import LocalCluster

    folder, out = folder_of(tmp_path, 30, frames=500), tmp_path / "out"
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, ThreadPoolExecutor(1) as thread:
        address = cluster.scheduler_address
        running = thread.submit(convert_batch, [folder], out, [".pose.csv"], Settings(), scheduler=address)
        wait_for(lambda: any(out.glob("*.csv")) or running.done())
        os.kill(cluster.workers[0].pid, 9)
        assert len(list(out.glob("*.csv"))) < 30
        result = running.result(timeout=120)
    assert (len(result.converted), result.failed) == (30, [])
    assert [len(load(path)) for path in out.rglob("*.csv")] == [500] * 30
