"""The control process itself: samples the newest Target at the robot's own rate. `ControlProcess` starts it."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import psutil

from kinemime.common.errors import InputError, KinemimeError
from kinemime.pipeline.live.control.mode_requests import Action
from kinemime.pipeline.live.control.shared_memory_link import BAD_INPUT, SETTINGS_FILE, ControlLink

_ORPHAN_SECONDS = 40.0  # to ease the robot out and let go of it
_WATCH_SECONDS = 0.1


def main(folder: Path, parent: int) -> None:
    requests = deque[Action]()
    ending = threading.Event()

    def end(action: Action) -> None:
        requests.append("halt" if ending.is_set() and action == "quit" else action)
        ending.set()

    def watch_parent() -> None:
        # Polled, since on Windows a read that waits on a pipe keeps NumPy and SciPy from loading.
        while _is_alive(parent):
            time.sleep(_WATCH_SECONDS)
        end("end")
        time.sleep(_ORPHAN_SECONDS)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: end("quit"))
    # Imported only now, so that the parent is watched meanwhile.
    from kinemime.pipeline.live.control.cycle import ControlCycle
    from kinemime.pipeline.live.control.plants import open_plant
    from kinemime.pipeline.live.settings import ControlSettings

    settings: ControlSettings = pickle.loads((folder / SETTINGS_FILE).read_bytes())
    link = ControlLink(folder, create=False, record=settings.record)
    try:
        ControlCycle(open_plant(link, settings), link, requests).run()
    except KinemimeError as error:
        link.failure.put_json(str(error))
        sys.exit(BAD_INPUT if isinstance(error, InputError) else 1)
    finally:
        if not _is_alive(parent):
            link.close()
            shutil.rmtree(folder, ignore_errors=True)


def _is_alive(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
