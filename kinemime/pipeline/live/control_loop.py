"""The control process itself: samples the newest Target at the robot's own rate. `ControlProcess` starts it."""

import json
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import Any

_ORPHAN_SECONDS = 20.0  # to ease the robot out and let go of it


def main(folder: Path, settings: dict[str, Any]) -> None:
    stop, orphaned = threading.Event(), threading.Event()
    threading.Thread(target=_watch_parent, args=(stop, orphaned), daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    # Imported only now, so that the parent is watched from the first moment.
    from kinemime.motion.errors import InputError, KinemimeError
    from kinemime.pipeline.live.control_cycle import ControlCycle
    from kinemime.pipeline.live.control_link import BAD_INPUT, ControlLink
    from kinemime.pipeline.live.control_plants import open_plant

    try:
        link = ControlLink(folder, create=False)
        ControlCycle(open_plant(link, settings), link, settings["record"]).run(stop)
    except KinemimeError as error:
        link.failure.write_text(str(error), "utf-8")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else 1)
    finally:
        if orphaned.is_set():
            shutil.rmtree(folder, ignore_errors=True)


def _watch_parent(stop: threading.Event, orphaned: threading.Event) -> None:
    if not os.read(sys.stdin.fileno(), 4):
        orphaned.set()
    stop.set()
    if orphaned.is_set():
        threading.Event().wait(_ORPHAN_SECONDS)
        os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
