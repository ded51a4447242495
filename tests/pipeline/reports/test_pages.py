import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from kinemime.common.errors import InputError
from kinemime.motion.channels import ARM
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.conversion import convert
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.convert.take_report import compare_takes
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.reports.pages.markup import page_summary

expect.set_options(timeout=60_000)


@pytest.fixture
def take(waving, tmp_path):
    write_pose_table(waving(), tmp_path / "takes" / "wave.pose.csv")
    return tmp_path / "takes" / "wave.pose.csv"


@pytest.mark.parametrize("settings", [Settings(), Settings(mirror=True), Settings(speed=0.5)])
def test_a_faithful_conversion_is_clean(take, tmp_path, settings):
    convert(Take(take, settings), [tmp_path / "wave.report.html"])
    facts = json.loads(page_summary(tmp_path / "wave.report.html"))
    assert (facts["level"], facts["duration"]) == ("clean", pytest.approx(4 / settings.speed))
    assert facts["arm_error_degrees"] < 3
    text = (tmp_path / "wave.report.html").read_text("utf-8")
    assert f"follow the {'left' if settings.mirror else 'right'} arm" in text and "oscillation at 0.8 Hz" in text


def test_convert_reports_and_compare_agrees(kinemime, take, tmp_path):
    table = tmp_path / "out.v2.joints.csv"
    assert kinemime("convert", take, "-o", table, "-o", tmp_path / "out.score.json", "--report").returncode == 0
    reported = json.loads(page_summary(tmp_path / "out.v2.report.html"))
    compared = json.loads(kinemime("compare", take, table, "--json").stdout)
    assert compared["arm_error_degrees"] == pytest.approx(reported["arm_error_degrees"], abs=0.01)
    assert compared["frames_past_limit"] == 0
    assert compare_takes(Take(tmp_path / "out.score.json"), Take(table)).level == "clean"


def test_compare_refuses_bad_input(kinemime, take, tmp_path):
    before = take.read_bytes()
    for arguments, cause in (((take, tmp_path / "none.bvh"), "none.bvh"), ((take, take, "-o", take), ".html")):
        done = kinemime("compare", *arguments)
        assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
    assert take.read_bytes() == before


def test_a_take_on_another_clock_starts_with_the_first(waving, take, tmp_path):
    write_pose_table(replace(waving(), time=waving().time + 100), tmp_path / "later.pose.csv")
    assert compare_takes(Take(take), Take(tmp_path / "later.pose.csv")).comparison.arm_error < 0.01


def test_a_findings_button_shows_that_moment(page, waving, take, tmp_path):
    def lift(time, values):
        values[(time >= 2) & (time <= 3), ARM[0] + 1] = 0.5

    other = tmp_path / "a&lt;b.pose.csv"
    write_pose_table(waving(change=lift), other)
    compare_takes(Take(take), Take(other), tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("output")).to_have_text("0.00 s")
    expect(page.locator(".panel figcaption")).to_have_text([take.name, other.name])
    before = page.locator("canvas").last.screenshot()
    page.get_by_role("button", name="2.0–3.0 s").first.click()
    expect(page.locator("output")).to_have_text("2.50 s")
    assert page.locator("canvas").last.screenshot() != before


def test_the_index_lists_earlier_runs_and_failures(page, take, tmp_path):
    def run():
        return convert_batch([take.parent], tmp_path / "out", [".report.html"], Settings(), workers=1)

    run()
    (take.parent / "more").mkdir()
    (take.parent / "more" / "50% #1.pose.csv").write_bytes(take.read_bytes())
    (take.parent / "broken.bvh").write_text("HIERARCHY <b>")
    assert len(run().skipped) == 1
    page.goto((tmp_path / "out" / "index.html").as_uri())
    expect(page.locator(".verdict h2")).to_have_text("2 of 3 takes are clean.")
    expect(page.locator(".notes")).to_contain_text("broken.bvh")
    page.get_by_role("link", name="more/50% #1").click()
    expect(page.locator("h1")).to_have_text("50% #1.pose.csv")


def test_someone_elses_index_is_kept(take, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="overwrite"):
        convert_batch([take], tmp_path, [".report.html"], Settings(), workers=1)
    assert (tmp_path / "index.html").read_text() == "mine"
