import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# A job in the background ignores Ctrl-C, and would hand that down to the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["GIT_ALLOW_PROTOCOL"] = "file"  # no test fetches a maker's robot


@pytest.fixture(autouse=True)
def own_logs(tmp_path_factory, monkeypatch):
    """Flight records, and the mark of a G1 that was left holding, reach neither the user's folder nor another test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "logs" / uuid.uuid4().hex))


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and robots, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real recordings in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def kinemime():
    """Runs the real command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "kinemime", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run


@pytest.fixture(scope="session")
def camera_file(tmp_path_factory):
    """What the browser's camera plays, over and over, once a test has written it and allowed the camera."""
    return tmp_path_factory.mktemp("camera") / "camera.y4m"


@pytest.fixture(scope="session")
def browser(camera_file, tmp_path_factory):
    """Chromium, or Firefox over WebDriver BiDi if KINEMIME_TEST_BROWSER is `firefox`.

    Firefox has WebGL only with a display, such as `xvfb-run` gives. Up to version 157 it lacks a command that newer
    Playwrights send, so install playwright==1.62.0 for it.
    """
    name = os.environ.get("KINEMIME_TEST_BROWSER", "chromium")
    programs = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
    program = next(filter(None, map(shutil.which, programs[name])), None)
    if program is None:
        pytest.skip(f"needs {name} on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Software WebGL for machines with no GPU; no name resolves, so nothing leaves the machine.
        if name == "firefox":
            preferences = {"webgl.force-enabled": True, "network.dns.disabled": True, "ui.prefersReducedMotion": 1}
            preferences |= {"media.navigator.streams.fake": True, "permissions.default.camera": 2}
            downloads = tmp_path_factory.mktemp("downloads")
            firefox = playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=preferences, downloads_path=downloads
            )
            firefox.downloads = downloads
            yield firefox
        else:
            options = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            options += ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera_file}"]
            options += ["--deny-permission-prompts"]
            yield playwright.chromium.launch(executable_path=program, args=options)


@pytest.fixture
def page(browser):
    """A browser tab. The test fails if its page throws, or asks for anything from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 900, "height": 640}, reduced_motion="reduce"), []
    ours = ("file:", "data:", "blob:", "about:", "http://127.0.0.1:")
    # Firefox reports a socket that fails as an error of the page, which cannot catch it.
    page.on("pageerror", lambda error: " ws://127.0.0.1:" in error.message or faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(ours) or faults.append(request.url))
    yield page
    page.close()
    assert not faults
