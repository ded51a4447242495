"""A click on one of several people in the picture."""

import numpy as np
from playwright.sync_api import expect

from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.video_files import write_mp4
from tests.movements import standing
from tests.pipeline.tracking.scenes import FRONT, SIZE, frames_of, need_models, shifted
from tests.service.page.browsing import drop, picture_of, press, wait_until_live


def skeleton_across(page):
    """Where its blue side is, as a fraction of the width. NaN if none is drawn."""
    seen = picture_of(page, "#seen")
    columns = np.nonzero(np.abs(seen - (255, 208, 53)).sum(axis=2) < 40)[1]
    return columns.mean() / seen.shape[1] if len(columns) else np.nan


def test_a_click_on_a_person_has_the_robot_follow_them(page, visit, tmp_path):
    need_models()
    body = mannequin_motion(*standing(0.2, 10))
    frame = next(frames_of(FRONT, (shifted(body, (-0.4, -0.9, 0)), "gold"), (shifted(body, (0.3, 0.7, 0)), "coral")))
    write_mp4(tmp_path / "two.mp4", [frame.image_bgr[..., ::-1].copy()] * 120, SIZE, 4)
    press(visit("imitate"), "More")
    page.uncheck("#physics")
    drop(page, "#watch", tmp_path / "two.mp4")
    wait_until_live(page)
    first, second = (page.get_by_role("button", name=f"Follow person {number}") for number in (1, 2))
    expect(second).to_have_attribute("aria-pressed", "true")
    assert skeleton_across(page) > 0.5
    box = first.bounding_box()
    page.mouse.click(box["x"], box["y"] + 3 * box["height"])
    expect(first).to_have_attribute("aria-pressed", "true")
    assert skeleton_across(page) < 0.5
