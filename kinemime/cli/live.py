"""`kinemime live`"""

import atexit
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.arming import ArmOption, CountdownOption, DryRunOption, Terminal
from kinemime.cli.console import JsonOption, print_notes, print_result
from kinemime.cli.options import (
    AddressOption,
    AnyDriverOption,
    CamerasOption,
    DriverSettingsOption,
    HandsOption,
    MirrorOption,
    PerformerOption,
    PersonOption,
    RobotOption,
    StretchOption,
    ToleranceOption,
    TrackerOption,
)
from kinemime.cli.trials import (
    BalanceOption,
    DelayOption,
    NoPredictorOption,
    PayloadOption,
    PolicyOption,
    PushOption,
    TiltOption,
    conditions_from,
)
from kinemime.common.errors import InputError
from kinemime.common.interrupts import deferred_interrupts
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES
from kinemime.robots.safety.status import COUNTDOWN_SECONDS

if TYPE_CHECKING:
    from kinemime.pipeline.live.events import LiveEvent
    from kinemime.pipeline.live.lesson import Lesson
    from kinemime.pipeline.live.live_status import LiveStatus
    from kinemime.pipeline.live.session import LiveResult
    from kinemime.service.live_view import LiveView

Show = Callable[["LiveStatus"], None]

_DEFAULT_REPETITIONS = 3


def live(
    sources: Annotated[
        list[str] | None,
        typer.Option(
            "--source",
            metavar="0|FILE|URL",
            help="A camera's number (0), a video, a mocap file, a stream, a suit at vmc:// or natnet://HOST, "
            "or - for JSON lines. Repeat it, with --cameras, for more views.",
        ),
    ] = None,
    robot: RobotOption = "adonis",
    driver: AnyDriverOption = None,
    address: AddressOption = None,
    driver_options: DriverSettingsOption = None,
    arm: ArmOption = False,
    countdown: CountdownOption = COUNTDOWN_SECONDS,
    dry_run: DryRunOption = False,
    library: Annotated[
        str, typer.Option(metavar="L", help="The gestures to name and predict: a .kmlib file, starter or none.")
    ] = "starter",
    teach: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Learn the gesture that is now repeated, into the library's file."),
    ] = None,
    repetitions: Annotated[
        int, typer.Option(metavar="N", help="How many times the taught gesture is shown.")
    ] = _DEFAULT_REPETITIONS,
    respond: Annotated[bool, typer.Option("--respond", help="Wave back at a wave, and then imitate again.")] = False,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Respond by these rules: for each gesture, what to play.")
    ] = None,
    take_turns: Annotated[
        bool, typer.Option("--take-turns", help="Watch until the performer rests, repeat their movement, and wait.")
    ] = False,
    coach: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MOVE", help="Show this gesture or score, and say how close each attempt comes. Repeat it for more."
        ),
    ] = None,
    mirror: MirrorOption = False,
    no_view: Annotated[bool, typer.Option("--no-view", help="Serve no page.")] = False,
    record: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the poses, their score and the robot's joints. No pictures."),
    ] = None,
    emit: Annotated[
        str | None,
        typer.Option(metavar="-|udp://HOST:PORT", help="Stream each frame's planned motion and gesture, as JSON."),
    ] = None,
    camera_delay: Annotated[
        float, typer.Option(metavar="MS", help="What passes before a frame arrives; the robot plays ahead by it too.")
    ] = 0.0,
    tolerance: ToleranceOption = DEFAULT_TOLERANCE_DEGREES,
    tracker: TrackerOption = "onnx",
    hands: HandsOption = False,
    person: PersonOption = None,
    cameras: CamerasOption = None,
    performer: PerformerOption = None,
    stretch: StretchOption = False,
    policy: PolicyOption = None,
    push: PushOption = None,
    tilt: TiltOption = 0.0,
    payload: PayloadOption = 0.0,
    delay: DelayOption = 0.0,
    no_predictor: NoPredictorOption = False,
    balance: BalanceOption = None,
    no_learning: Annotated[
        bool, typer.Option("--no-learning", help="Do not learn the loads in the hands, or use what was learned before.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Imitate as it sees, until the source ends or Ctrl-C is pressed."""
    if teach is None and repetitions != _DEFAULT_REPETITIONS:
        raise InputError("--repetitions would do nothing in this run. It is for --teach NAME. Leave it out.")
    if library == "none" and (respond or rules):
        raise InputError("The robot responds to a library's gestures. Leave out --library none.")
    with deferred_interrupts() as interrupts, interrupts.allowed():
        from kinemime.pipeline.live.lesson import Lesson
        from kinemime.pipeline.live.loop import run_live
        from kinemime.robots.drivers.choice import DriverChoice

        lesson = None if teach is None else Lesson(teach, Path(library), repetitions)
        choice = DriverChoice.parse(driver, address, driver_options)
    terminal = Terminal(hardware=not choice.simulated)
    if no_view and not (choice.simulated or arm or dry_run or terminal.is_present):
        raise InputError("Nothing here could arm the robot. Run this at a terminal, serve the page, or add --arm.")
    atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # by then there is nothing left to end
    with terminal, deferred_interrupts() as interrupts, ExitStack() as stack:
        with interrupts.allowed():
            view = None if no_view else _open_view(robot, stack)
        result = run_live(
            sources or ["0"],
            cameras=cameras,
            performer=performer,
            stretch=stretch,
            robot=robot,
            driver=choice,
            tracker=tracker,
            hands=hands,
            person=person,
            library=None if lesson or library == "none" else library,
            lesson=lesson,
            mirror=mirror,
            camera_delay=camera_delay / 1000,
            tolerance_degrees=tolerance,
            conditions=conditions_from(push, tilt, payload, delay, no_predictor, balance),
            record=record,
            emit=emit,
            respond=respond,
            rules=rules,
            take_turns=take_turns,
            coach=coach or None,
            show=_announcing(_showing(view) if view else None, lesson),
            on_event=partial(_announce_event, view),
            arm=arm,
            countdown=countdown,
            dry_run=dry_run,
            operator=terminal,
            learn=not no_learning,
            policy=policy,
        )
        if emit == "-":
            _print_outcome_after_frames(result, as_json)
        else:
            _print_outcome(result, as_json)
    if result.falls or result.faults:
        raise typer.Exit(1)


def _print_outcome_after_frames(result: "LiveResult", as_json: bool) -> None:
    """Standard output holds only JSON, and its reader may have left."""
    try:
        with redirect_stdout(sys.stdout if as_json else sys.stderr):
            _print_outcome(result, as_json)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits


def _print_outcome(result: "LiveResult", as_json: bool) -> None:
    print_notes([*result.faults, *result.notes])
    p50, p99 = result.latency_ms.values()
    latency = f"; {p50:.0f} ms from frame to command ({p99:.0f} at the 99th percentile)" if p50 and p99 else ""
    written = f" Wrote {', '.join(result.recorded)}." if result.recorded else ""
    print_result(as_json, asdict(result), f"{result.frames} frames, {result.dropped} dropped{latency}.{written}")


def _announcing(show: Show | None, lesson: "Lesson | None") -> Show:
    """Also says on standard error what is recognized, and what the performer is asked for, whenever that changes."""
    from kinemime.pipeline.live.reporter import FALLEN_NOTE

    announced = {"fall": "", "lesson": "", "gesture": "", "answer": "", "people": ""}

    def announce(status: "LiveStatus") -> None:
        if show:
            show(status)
        lines = {
            "lesson": lesson.prompt if lesson else "",
            "gesture": f"Seen: {status.gesture}" if status.gesture else "",
            "answer": status.answer.prompt if status.answer else "",
            "people": status.people.hint if status.people else "",
            "fall": FALLEN_NOTE if FALLEN_NOTE in status.notes else "",
        }
        with suppress(OSError):  # the run goes on if nobody reads this any more
            print_notes(line for topic, line in lines.items() if line and line != announced[topic])
        announced.update(lines)

    return announce


def _announce_event(view: "LiveView | None", event: "LiveEvent") -> None:
    if view:
        view.tell(event)
    if event.grade:
        with suppress(OSError):
            print_notes([str(event.grade)])


def _open_view(robot: str, stack: ExitStack) -> "LiveView":
    from kinemime.robots.robot import Robot
    from kinemime.service.live_view import LiveView

    view = stack.enter_context(LiveView(Robot.load(robot)))
    print_notes([f"Watch at {view.url}"])
    return view


def _showing(view: "LiveView") -> Show:
    # Only for a person at a terminal, and only once the source has shown that it works.
    browser = threading.Thread(target=webbrowser.open, args=(view.url,), daemon=True) if sys.stderr.isatty() else None

    def show(status: "LiveStatus") -> None:
        view.show(status)
        if browser and browser.ident is None:
            browser.start()

    return show
