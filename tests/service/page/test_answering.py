"""The robot answers, in a browser whose camera is a video of the drawn performer, who salutes and rests."""

from playwright.sync_api import expect

from tests.service.page.browsing import press, wait_until_live


def test_the_robot_repeats_until_it_is_stopped_and_then_coaches(page, visit, camera):
    press(visit("imitate"), "More")
    page.uncheck("#physics")
    page.select_option("#answer-mode", "take_turns")
    press(page, "Start the camera")
    wait_until_live(page)
    prompt = page.locator("#answer-prompt")
    expect(prompt).to_have_text("The robot plays your movement.")
    page.keyboard.press("Escape")
    expect(prompt).to_have_text("")
    press(page, "Go on")
    page.select_option("#answer-mode", "coach")
    expect(prompt).to_have_text("The robot plays wave.")
    expect(page.locator("#grade")).to_contain_text("° off")
    expect(page.locator("#grade li").first).not_to_have_text("Close")
