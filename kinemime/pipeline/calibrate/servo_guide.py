"""Guides the user through calibrating a robot's servos. Torque stays off: the joints are moved by hand."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from kinemime.calibration.servo_mounting import (
    TICK,
    GuideStep,
    count_difference,
    guide_steps,
    reachable_range,
    servo_profile,
    starting_pose,
    turned_servo,
)
from kinemime.common.errors import InputError
from kinemime.robots.drivers.choice import HARDWARE
from kinemime.robots.drivers.servos.bus import Bus, Setup, Span
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import ServoBusProfile, write_profile

Ask = Callable[[str], str]  # shows a request, and returns the line that is typed when it has been done
_MAKERS = ("dynamixel", "feetech")
_IDS = range(253)
_TRIES = 3
_ANSWER_SECONDS = 2.0
_LISTEN_SECONDS = 0.02  # a USB adapter may hold an answer for 16 ms; one that is later still counts when it comes
_MAX_SPREAD_DEGREES = 15.0  # between the two showings of the starting pose
_RANGE_TOLERANCE = math.radians(3)


@dataclass(frozen=True)
class FoundServo:
    id: int
    sign: int
    offset: int
    spread_deg: float
    lower_deg: float  # of the part of the joint's range that the servo can be sent to
    upper_deg: float


@dataclass(frozen=True)
class ServoCalibration:
    baud: int
    joints: dict[str, FoundServo]
    picture: str
    notes: list[str]


def calibrate_servos(
    robot: Robot, driver: str, address: str, output: Path, ask: Ask, say: Callable[[str], None], baud: int | None = None
) -> ServoCalibration:
    """Writes the robot's profile with its servos in it, and beside it a picture of each step."""
    from kinemime.pipeline.rendering.robot_sheet import draw_turns

    if driver not in _MAKERS:
        raise InputError(f"`driver=` is dynamixel or feetech here, not {driver!r}.")
    if output.suffix.lower() != ".toml" or output.exists():
        raise InputError(f"{output}: the profile needs a new file whose name ends in .toml.")
    plan = guide_steps(robot)
    pose = starting_pose(robot)
    picture = output.with_suffix(".steps.png")
    with closing(resolve_name(HARDWARE[driver]).bus_class(address)) as bus:
        baud, setups = _search(bus, [baud] if baud else bus.bauds, say)
        draw_turns(robot, pose, {step.joint: step.turn for step in plan}, picture)
        say(f"Found servos {', '.join(map(str, setups))} at {baud} baud. {picture} shows each step.")
        if any(data[0] for data in _read(bus, setups, (bus.torque_address, 1)).values()):
            ask("The servos will go limp. Support the arms and the head, then press Enter.")
            bus.set_torque(list(setups), on=False)
        start = _counts_after(ask, bus, setups, "Put the robot in the starting pose, by hand. Then press Enter.")
        turns = _follow_steps(robot, plan, bus, setups, start, ask, say)
        end = _counts_after(ask, bus, setups, "Put it in the starting pose once more, and press Enter.")

    servos = {}
    found = {}
    notes = []
    for step, (number, turned_by) in turns.items():
        name = robot.joint_names[step.joint]
        setup = setups[number]
        apart = count_difference(end[number], start[number])
        spread = math.degrees(abs(apart) * TICK)
        if spread > _MAX_SPREAD_DEGREES:
            raise InputError(
                f"{address}: {name} was {spread:.0f}° apart in the two starting poses, so its zero is not known. "
                "Check that its horn is tight, and begin again."
            )
        servo = servo_profile(number, step, pose[step.joint], start[number] + apart / 2, turned_by)
        servos[name] = servo
        limits = max(robot.lower[step.joint], -math.pi), min(robot.upper[step.joint], math.pi)
        lower, upper = reachable_range(servo, setup.min_goal, setup.max_goal, *limits)
        degrees = (round(value, 1) for value in (spread, math.degrees(lower), math.degrees(upper)))
        found[name] = FoundServo(number, servo.sign, servo.offset, *degrees)
        if upper - lower < limits[1] - limits[0] - _RANGE_TOLERANCE:
            notes.append(
                f"Servo {number} takes {name} only from {math.degrees(lower):.0f}° to {math.degrees(upper):.0f}°, "
                "where its count or its own limits end. Mount its horn so that it counts 2048 in mid-range."
            )
    if unused := setups.keys() - {servo.id for servo in servos.values()}:
        notes.append(f"These servos were given no joint, and will be left limp: {', '.join(map(str, sorted(unused)))}.")
    write_profile(robot.profile.model_copy(update={"servos": ServoBusProfile(baud=baud, joints=servos)}), output)
    return ServoCalibration(baud, found, str(picture), notes)


def _search(bus: Bus, bauds: Iterable[int], say: Callable[[str], None]) -> tuple[int, dict[int, Setup]]:
    for baud in bauds:
        bus.open(baud)
        say(f"Looking for servos at {baud} baud...")
        answers: dict[int, bytes] = {}
        seconds = _LISTEN_SECONDS + 10 * (bus.setup_span[1] + 3 * bus.overhead) / baud
        for number in _IDS:
            answers |= bus.read([number], bus.setup_span, seconds)
        if answers:
            setups = {number: bus.setup(data) for number, data in sorted(answers.items())}
            for number, setup in setups.items():
                if setup.problem:
                    raise InputError(f"{bus.port.port_name}: servo {number} {setup.problem}.")
            return baud, setups
    raise InputError(
        f"{bus.port.port_name}: no {bus.maker} servo answers. Check their power and the cables. New servos all have "
        "id 1, and drown each other out: give each its own id in the maker's program first."
    )


def _follow_steps(
    robot: Robot,
    plan: list[GuideStep],
    bus: Bus,
    setups: dict[int, Setup],
    start: dict[int, int],
    ask: Ask,
    say: Callable[[str], None],
) -> dict[GuideStep, tuple[int, int]]:
    """For each joint that has a servo: its id, and how the step changed its count."""
    turns = {}
    unassigned = dict(setups)
    before = start
    for index, step in enumerate(plan, 1):
        name = robot.joint_names[step.joint]
        request = (
            f"{index}/{len(plan)}: From the starting pose, turn {name} about {abs(math.degrees(step.turn)):.0f}° "
            f"{step.instruction}. Hold it and press Enter; or type s if it has no servo."
        )
        for _ in range(_TRIES):
            if not unassigned or ask(request).strip().lower().startswith("s"):
                break
            now = _counts(bus, unassigned)
            number = turned_servo(start, before, now)
            if number is not None:
                turns[step] = (number, count_difference(now[number], start[number]))
                before = now
                del unassigned[number]
                say(f"That is servo {number}.")
                break
            say("No one servo stood out. Turn this joint further, and keep the others in the starting pose.")
        else:
            raise InputError(f"{bus.port.port_name}: no servo was seen to turn {name}. Check its id and its cable.")
    if not turns:
        raise InputError(f"{bus.port.port_name}: every joint was skipped, so there is nothing to write.")
    return turns


def _counts_after(ask: Ask, bus: Bus, setups: dict[int, Setup], request: str) -> dict[int, int]:
    ask(request)
    return _counts(bus, setups)


def _counts(bus: Bus, setups: dict[int, Setup]) -> dict[int, int]:
    answers = _read(bus, setups, bus.position_span)
    return {number: setup.within_turn(bus.position(answers[number])) for number, setup in setups.items()}


def _read(bus: Bus, ids: Iterable[int], span: Span) -> dict[int, bytes]:
    answers = {number: bus.read_with_retries(number, span, _ANSWER_SECONDS) for number in ids}
    if silent := [number for number, data in answers.items() if not data]:
        raise InputError(
            f"{bus.port.port_name}: servo {silent[0]} has stopped answering. Check its cable, and begin again."
        )
    return answers
