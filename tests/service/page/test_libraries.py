"""Looking after libraries under Teach."""

from playwright.sync_api import expect

from tests.gestures import learned
from tests.service.page.browsing import drop, notices, press


def test_a_dropped_library_is_edited_beside_another_client_and_deleted(visit, service, tmp_path):
    learned(("point", "salute")).save(path := tmp_path / "Class.kmlib")
    page = visit("teach")
    names = page.locator("#gestures b")
    drop(page, "#camera", path)
    expect(names).to_have_text(["point", "salute"])
    route = f"/api/libraries/{page.input_value('#library-choice')}"

    page.get_by_role("button", name="Remove point").dblclick()
    expect(page.locator("#undo-library")).to_have_text("Undo removing “point”")
    service.post(f"{route}/rename", old="salute", new="hello")
    expect(names).to_have_text(["hello"])
    press(page, "Undo renaming “salute” to “hello”")
    expect(names).to_have_text(["salute"])
    press(page, "Redo renaming “salute” to “hello”")
    expect(names).to_have_text(["hello"])

    page.check("#mirror")
    with page.expect_request(lambda request: "gesture=hello&mirror=true" in request.url):
        press(page, "Perform hello")

    press(page, "Rename the library")
    page.keyboard.type(" \n")
    expect(notices(page)).to_contain_text(["A name cannot be empty."])
    page.keyboard.type("Tuesday\n")
    expect(page.locator("#library-name")).to_contain_text("Tuesday")
    press(page, "Delete the library")
    expect(page.locator("#library-choice")).not_to_contain_text("Tuesday")
    press(page, "Undo")
    expect(names).to_have_text(["hello"])
    expect(page.locator("#library-name")).to_contain_text("Tuesday")
