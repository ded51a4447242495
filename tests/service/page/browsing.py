"""What a user does to the page, and what they see."""

import cv2
import numpy as np
from playwright.sync_api import expect

from tests.service.running import wait_for

MARKUP = "<img src=x onerror=alert(1)>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def give_files(page, button, *files):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(files)


def drop(page, selector, path):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [path.name, list(path.read_bytes())],
    )
    page.dispatch_event(selector, "drop", {"dataTransfer": transfer})


def notices(page):
    return page.locator("#notice > div")


def is_firefox(page):
    return hasattr(page.context.browser, "downloads")


def double_click(locator):
    """Firefox's driver does not count clicks, so there the second is dispatched at whatever has come under it."""
    if not is_firefox(locator.page):
        locator.dblclick(delay=120)
        return
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    locator.click()
    locator.page.evaluate(
        """([x, y]) => ["mousedown", "mouseup", "click"].forEach((type) => document.elementFromPoint(x, y)
            .dispatchEvent(new MouseEvent(type, { detail: 2, bubbles: true, cancelable: true })))""",
        [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2],
    )


def type_into(field, text):
    """With real keys, since Firefox takes the driver's `fill` for no change."""
    field.press("ControlOrMeta+a")
    field.press_sequentially(text)


def downloaded(page, selector, folder):
    if is_firefox(page):  # it does not tell its driver of a file that the page made itself
        page.click(selector)
        downloads = page.context.browser.downloads
        wait_for(lambda: [file.suffix != ".part" and file.stat().st_size > 0 for file in downloads.iterdir()] == [True])
        (file,) = downloads.iterdir()
        return file.rename(folder / file.name)
    with page.expect_download() as download:
        page.click(selector)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def picture_of(page, selector):
    return cv2.imdecode(np.frombuffer(page.locator(selector).screenshot(), np.uint8), cv2.IMREAD_COLOR).astype(int)


def moved_columns(before, after):
    """Where two pictures differ, as fractions of their width."""
    return np.nonzero(np.abs(after - before).sum(axis=2) > 90)[1] / before.shape[1]


def wait_until_live(page):
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#curtain")).to_be_hidden()
