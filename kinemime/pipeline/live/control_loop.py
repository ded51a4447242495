"""The control process itself: samples the newest Target at the robot's own rate. `ControlProcess` starts it."""

import gc
import json
import os
import shutil
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

_POLL = 0.001  # s
_LONGEST_DEBT = 0.25  # s: after a longer stall, the lost time is dropped and not caught up
_LYING_SECONDS = 2.0  # after a fall, before the robot is stood up again
_RECORD_EVERY = 2  # commands


def main(folder: Path, settings: dict[str, Any]) -> None:
    stop = threading.Event()
    watcher = threading.Thread(target=_watch_parent, args=(folder, stop), daemon=True)
    watcher.start()
    # Imported only now, so that the parent is watched from the first moment.
    from kinemime.motion.errors import InputError
    from kinemime.pipeline.live.control_link import BAD_INPUT

    try:
        _run(folder, settings, stop)
        watcher.join()
    except InputError as error:
        sys.stderr.buffer.write(str(error).encode())
        sys.exit(BAD_INPUT)


def _watch_parent(folder: Path, stop: threading.Event) -> None:
    is_orphan = not os.read(sys.stdin.fileno(), 4)
    stop.set()
    if is_orphan:
        time.sleep(0.2)  # for the driver to stop
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)


def _run(folder: Path, settings: dict[str, Any], stop: threading.Event) -> None:
    import numpy as np

    from kinemime.motion.channels import CHANNELS
    from kinemime.motion.target import Target
    from kinemime.pipeline.live.control_link import ControlLink
    from kinemime.robots.balance.settings import AnkleTuning, BalanceSettings
    from kinemime.robots.conditions import Conditions
    from kinemime.robots.robot import Robot
    from kinemime.robots.simulation import Simulation

    link, robot = ControlLink(folder, create=False), Robot.load(settings.pop("robot"))
    driver, record = settings.pop("driver"), settings.pop("record")
    ankles = settings["balance"].pop("ankles")
    balance = BalanceSettings(**settings.pop("balance"), ankles=ankles and AnkleTuning(**ankles))
    conditions = Conditions(**settings, balance=balance)
    target = Target.following(np.zeros(1), np.full((1, len(CHANNELS)), np.nan))
    with Simulation(robot, driver, conditions) as simulation, ExitStack() as files:
        simulation.start(target, time.monotonic())
        link.joint_names.write_text(json.dumps(robot.joint_names), "utf-8")
        recording = files.enter_context(link.recording.open("wb", buffering=0)) if record else None
        gc.freeze()
        due, commands, down = time.monotonic(), 0, 0.0
        while not stop.is_set():
            # A new Target does not wait for the next period: that period's command goes out early.
            early = due - time.monotonic()
            news = link.take_target() if early < simulation.period else None
            if news is None and early > 0:
                time.sleep(min(early, _POLL))
                continue
            if early < -_LONGEST_DEBT:
                due -= early
            if (world := link.take_world()) is not None:
                simulation.tilt_degrees, simulation.pushes = world
            if news is not None:
                target = news[0]
            command = simulation.decide(target, due)
            if news is not None and news[1]:
                link.count_latency(time.monotonic() - news[1])
            simulation.advance(command, due)
            due, commands = due + simulation.period, commands + 1
            measured = simulation.measure(due).numbers
            down = down + simulation.period if simulation.fallen else 0.0
            if down > _LYING_SECONDS:
                simulation.stand_up(target, due)
            link.states.put(measured)
            if recording and commands % _RECORD_EVERY == 0:
                recording.write(measured.tobytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
