import json
from base64 import b64encode

import av
import cv2
import pytest
from playwright.sync_api import expect

from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.performer import render_performer
from tests.gestures import gesture, one_after_another, resting
from tests.pipeline.tracking.scenes import need_models
from tests.service.page.browsing import is_firefox
from tests.service.running import PATIENCE, wait_for

_CANVAS_CAMERA = """(pictures) => (navigator.mediaDevices ?? {}).getUserMedia = async () => {
    const read = (text) => createImageBitmap(new Blob([Uint8Array.fromBase64(text)]));
    const frames = await Promise.all(pictures.map(read));
    const canvas = Object.assign(document.createElement("canvas"), { width: 400, height: 300 });
    const context = canvas.getContext("2d");
    const draw = () => context.drawImage(frames[Math.floor(0.012 * performance.now()) % frames.length], 0, 0);
    setInterval(draw, 1000 / 12);
    return canvas.captureStream();
}"""


@pytest.fixture(scope="session")
def film(camera_file):
    """The drawn performer salutes and rests, as a video and as the browser's camera."""
    need_models()
    take, path = (
        one_after_another(resting(1), gesture("salute", tempo=0.7), resting(0.8)),
        camera_file.with_name("salute.mp4"),
    )
    render_performer(mannequin_motion(take.time, take.values), path, size=(400, 300), fps=12)
    with av.open(str(path)) as video, av.open(str(camera_file), "w") as camera:
        stream = camera.add_stream("rawvideo", 12, width=400, height=300)
        for frame in video.decode(video=0):
            camera.mux(stream.encode(frame))
    return path


@pytest.fixture
def camera(page, film):
    """Allows the page a camera that plays the film. Firefox cannot take a file for one, so there it is a canvas."""
    if not is_firefox(page):
        page.context.grant_permissions(["camera"])
        return
    with av.open(str(film)) as video:
        pictures = [cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"))[1] for frame in video.decode(video=0)]
    page.add_init_script(f"({_CANVAS_CAMERA})({json.dumps([b64encode(each).decode() for each in pictures])})")


@pytest.fixture
def visit(page, service):
    """Opens a task, and afterwards waits until the page's stream has made room for the next test's."""
    expect.set_options(timeout=1000 * PATIENCE)
    page.set_default_timeout(1000 * PATIENCE)

    def open_task(task):
        page.goto(f"{service.url}#{task}")
        expect(page.locator("main[inert]")).to_have_count(0)
        return page

    yield open_task
    page.goto("about:blank")
    wait_for(lambda: not service.get("/api/service")["streams"])
    service.go_on()
