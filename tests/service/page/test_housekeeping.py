"""What holds across the whole page: presses, removal, notices, choices and other tabs."""

import json
import os
import shutil

import numpy as np
from playwright.sync_api import expect

from kinemime.robots.robot import Robot
from tests.service.page.browsing import double_click, downloaded, give_files, is_firefox, notices, press
from tests.service.running import checked, wait_for

NOD = {"start": 0, "end": 1, "part": "head", "primitive": "posture", "parameters": {"pose": [0, 0.2, 0]}}
SCORE = {"format": "kinemime-score", "version": 1, "duration": 1, "fps": 30, "cues": [NOD]}


def store_score(service, name):
    return checked(service.http.post("/api/scores", params={"name": name}, json=SCORE))["id"]


def named(name, content=b"not mocap"):
    return {"name": name, "mimeType": "text/plain", "buffer": content}


def test_each_file_of_a_batch_gets_a_row_and_is_removed_alone(visit, service):
    page = visit("convert")
    give_files(page, "Choose files…", *map(named, ("one.bvh", "two.bvh", "02_01.amc", "02.asf", "a.txt", "b.bin")))
    row = lambda name: page.locator("#jobs li", has=page.get_by_text(name, exact=True))  # noqa: E731
    for name, reason in {"two.bvh": "not a BVH", "a.txt": "not read", "b.bin": "with its .gltf"}.items():
        expect(row(name)).to_contain_text(reason)
    expect(row("02_01.amc")).to_contain_text("02.asf")  # the skeleton came with it, and is what is at fault
    expect(row("02.asf")).to_have_count(0)

    double_click(page.get_by_role("button", name="Remove two.bvh"))
    expect(notices(page)).to_have_text(["Removed “two.bvh”.Undo×"])
    expect(row("two.bvh")).to_have_count(0)
    page.reload()
    page.locator("#notice").get_by_role("button", name="Undo").click()
    expect(row("two.bvh")).to_have_count(1)
    expect(notices(page)).to_have_count(0)
    press(page, "Remove two.bvh")
    press(page, "Dismiss")
    # Unlike `rglob`, `walk` passes over a folder that is deleted while it looks.
    wait_for(lambda: not any("two.bvh" in files for _, _, files in os.walk(service.data)))
    assert sum("one.bvh" in files for _, _, files in os.walk(service.data)) == 1
    expect(row("one.bvh")).to_have_count(1)


def test_a_job_outlives_a_refused_format_and_its_deleted_score(visit, service, wave, tmp_path):
    job = service.post("/api/jobs", upload=service.upload(shutil.copy(wave, tmp_path / "kept.pose.csv")))
    service.post(f"/api/jobs/{job['id']}/cancel")
    page = visit("convert")
    press(page, "Try kept.pose.csv again")
    row = page.locator("#jobs li").first
    expect(row).to_contain_text("3.0 s on adonis")
    page.select_option("#result-format", ".unitree.csv")
    press(page, "Download")
    expect(notices(page)).to_contain_text(["G1"])
    expect(row).to_contain_text("3.0 s on adonis")
    page.select_option("#result-format", ".joints.csv")
    expect(notices(page)).to_have_count(0)

    service.http.delete(f"/api/scores/{service.ended(job)['score']}").raise_for_status()
    press(page, "Edit the score")
    expect(page.locator("#score-caption")).to_have_text("kept on adonis")
    expect(page.get_by_role("button", name="Move 1")).to_be_visible()


def test_a_stale_tab_downloads_what_it_shows_and_leaves_nothing_behind(visit, service, tmp_path):
    id = store_score(service, "AC/DC")
    page = visit("score")
    expect(page.locator("#score-name")).to_have_value("AC/DC")
    checked(service.http.put(f"/api/scores/{id}", json=SCORE | {"duration": 2}))
    expect(notices(page)).to_contain_text(["was changed elsewhere"])
    stored = [service.get(f"/api/{route}") for route in ("scores", "jobs", "uploads")]

    file = downloaded(page, "#download-score", tmp_path)
    assert file.name == "AC_DC.score.json" and json.loads(file.read_text()) == SCORE
    page.select_option("#score-format", ".npz")
    file = downloaded(page, "#download-score", tmp_path)
    assert file.name == "AC_DC.npz" and np.load(file)["time"][-1] == 1
    wait_for(lambda: stored == [service.get(f"/api/{route}") for route in ("scores", "jobs", "uploads")])

    press(page, "Show that version")
    expect(page.locator("#score-length")).to_have_value("2")
    expect(notices(page)).to_have_count(0)
    double_click(page.locator("#delete-score"))
    page.locator("#notice").get_by_role("button", name="Undo").click()
    expect(page.locator("#score-name")).to_have_value("AC/DC")
    assert service.get("/api/scores") == stored[0]


def test_robots_are_added_from_a_folder_and_choices_survive_a_reload(visit, service, tmp_path):
    older = store_score(service, "older")
    store_score(service, "newer")
    for name in ("first.urdf", "second.urdf"):
        (tmp_path / "lab" / "urdf").mkdir(parents=True, exist_ok=True)
        shutil.copy(Robot.load("adonis").urdf, tmp_path / "lab" / "urdf" / name)
    page = visit("convert")
    press(page, "Robots…")
    if is_firefox(page):  # its driver cannot choose a folder
        give_files(page, "Add a robot…", *(tmp_path / "lab").rglob("*.urdf"))
    else:
        give_files(page, "Add a robot's folder…", tmp_path / "lab")
    press(page, "second.urdf")
    expect(notices(page)).to_contain_text(["Added adonis ("])
    name = page.locator("#convert-robot :checked").inner_text()
    page.select_option("#convert-library", "starter")
    page.check("#convert-mirror")
    page.get_by_role("link", name="Score").click()
    expect(page.locator("#score-name")).to_have_value("newer")
    page.select_option("#score-choice", older)
    expect(page.locator("#score-name")).to_have_value("older")
    page.get_by_role("link", name="Imitate").click()
    page.select_option("#library-choice", "")
    page.check("#mirror")

    page.reload()
    expect(page.locator("#convert-robot :checked")).to_have_text(name)
    assert [page.input_value(id) for id in ("#convert-library", "#library-choice")] == ["starter", ""]
    assert page.is_checked("#convert-mirror") and page.is_checked("#mirror")
    page.get_by_role("link", name="Score").click()
    expect(page.locator("#score-name")).to_have_value("older")
    press(page, "Robots…")
    expect(page.locator("#robot-rows li").first).to_contain_text("from second.urdf")
    press(page, f"Remove {name}")
    expect(page.locator("#convert-robot")).to_have_value("adonis")
