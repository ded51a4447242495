"""What a user does to the page, and what they see."""

import cv2
import numpy as np
from playwright.sync_api import expect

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


def downloaded(page, selector, folder):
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
