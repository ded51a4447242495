"""Retargeting the CMU takes: speed beside placo and mink, likeness, limits, self-penetration and feet."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from benchmarks.ik_peers import run_mink, run_placo, write_urdf
from benchmarks.reach import least_error_degrees
from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.metrics import arm_directions_in_torso, resampled, torso_axes
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.primitives.player import play
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.audit import audit
from kinemime.robots.embodiment import body_motion
from kinemime.robots.retarget import Retargeter, retarget
from kinemime.robots.robot import Robot
from tests.robots.bullet_oracle import penetration_in_pybullet

ROBOTS = {
    "Adonis": "adonis",
    "G1": DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf",
    "TALOS": DATA / "robots/talos/example-robot-data/robots/talos_data/robots/talos_reduced.urdf",
}
RACED = "143_35.amc"  # the Macarena: hands on arms, head and hips


def run() -> Iterator[Figure]:
    paths = sorted(path for path in (DATA / "mocap/cmu").iterdir() if path.suffix in (".amc", ".bvh"))
    takes = {path.name: load(path) for path in paths if path.suffix == ".amc" or not path.with_suffix(".amc").exists()}
    targets = {name: play(transcribe(take), take.time) for name, take in takes.items()}
    for name, source in ROBOTS.items():
        robot = Robot.load(source)
        retarget(robot, targets[RACED])
        started = time.process_time()
        motions = [retarget(robot, target) for target in targets.values()]
        rate = sum(map(len, motions)) / (time.process_time() - started)
        goal = ("25,000", rate >= 25_000) if robot.anatomy.floating else ()
        yield Figure(f"{name}: frames a second over {len(takes)} CMU takes", f"{rate:,.0f}", *goal)
        yield from _race(name, robot, targets[RACED])
        if name == "TALOS":
            yield from _safety(name, robot, motions)
            name = "TALOS, retimed"
            motions = [retarget(robot, target, retime=True) for target in targets.values()]
        yield from _safety(name, robot, motions)
        yield from _likeness(name, robot, list(takes.values()), motions)
        if robot.anatomy.floating:
            yield from _feet(name, robot, list(takes.values()), motions)


def _race(name: str, robot: Robot, target: Target) -> Iterator[Figure]:
    def timed(work):
        started = time.process_time()
        work()
        return (time.process_time() - started) / len(target.time)

    def step_by_step():
        retargeter = Retargeter(robot)
        for frame, now in enumerate(target.time):
            retargeter.step(now, target.values[frame], target.presence[frame])

    motion = retarget(robot, target)
    ours = min(timed(lambda: retarget(robot, target)) for _ in range(3))
    yield Figure(f"{name}: the Macarena, whole", f"{ours * 1e6:.1f} µs a frame")
    yield Figure(f"{name}: the same, frame by frame from Python", f"{timed(step_by_step) * 1e6:.1f} µs a frame")
    with tempfile.TemporaryDirectory() as folder:
        urdf = write_urdf(robot, Path(folder))
        for peer, solve, factor in (("placo", run_placo, 2), ("mink", run_mink, 20)):
            for avoid in (True, False):
                part = _frames(motion, slice(400, 450)) if avoid else motion
                seconds, joint_pos = solve(robot, urdf, part, avoid)
                off = np.degrees(np.abs(joint_pos - part.joint_pos).mean())
                measured = f"{seconds / ours:.1f}x ({seconds * 1e6:.0f} µs, {off:.1f}° from its goals)"
                wanted = avoid and (peer == "placo" or not robot.anatomy.floating)
                goal = (f"{factor}x", seconds >= factor * ours) if wanted else ()
                yield Figure(f"{name}: faster than {peer} {'with' if avoid else 'without'} avoidance", measured, *goal)


def _frames(motion: RobotMotion, frames: slice) -> RobotMotion:
    arrays = ("time", "joint_pos", "joint_vel", "root_pos", "root_wxyz")
    return replace(motion, **{key: getattr(motion, key)[frames] for key in arrays})


def _safety(name: str, robot: Robot, motions: list[RobotMotion]) -> Iterator[Figure]:
    audits = [audit(robot, replace(motion, joint_pos=motion.joint_pos.round(6))) for motion in motions]
    past = sum(int(((a.beyond_limit > 0) | (a.speed_share > 1)).any(axis=1).sum()) for a in audits)
    yield Figure(f"{name}: frames past a position or speed limit", str(past), "none", past == 0)
    # PyBullet is slow, so it sees evenly spread frames, and those that our own measure finds worst.
    frames = [
        np.union1d(np.linspace(0, len(a.time) - 1, 100, dtype=int), a.penetration.argsort()[-20:]) for a in audits
    ]
    poses = np.vstack([motion.joint_pos[chosen] for motion, chosen in zip(motions, frames, strict=True)])
    ours = max(a.penetration.max() for a in audits)
    bullet = penetration_in_pybullet(robot, poses).max()
    measured = f"{ours * 1e3:.1f} mm; {bullet * 1e3:.1f} mm in PyBullet"
    yield Figure(f"{name}: deepest self-penetration", measured, "5 mm", max(ours, bullet) <= 0.005)


def _on_takes_clock(motion: RobotMotion, rows: np.ndarray, at: np.ndarray) -> np.ndarray:
    return resampled(motion.time if motion.score_time is None else motion.score_time, rows, at)


def _likeness(name: str, robot: Robot, takes: list[Motion], motions: list[RobotMotion]) -> Iterator[Figure]:
    bodies = [body_motion(robot, motion) for motion in motions]

    def compared(directions, stride=1):
        wanted = [directions(take)[::stride] for take in takes]
        pairs = zip(takes, motions, bodies, strict=True)
        found = [_on_takes_clock(motion, directions(body), take.time[::stride]) for take, motion, body in pairs]
        return np.concatenate(wanted), degrees_between(np.concatenate(wanted), np.concatenate(found))

    if robot.anatomy.floating:
        wanted, errors = compared(arm_directions_in_torso, stride=40)
        least = [least_error_degrees(robot, side, wanted[:, 2 * side : 2 * side + 2]) for side in range(2)]
        reachable = np.repeat(np.transpose(least) < 2, 2, axis=1)
        error = np.nanmean(errors[reachable])
        note = f", with {1 - reachable.mean():.0%} of poses out of reach"
    else:
        error = np.nanmean(compared(arm_directions_in_torso)[1])
        note = ""
    yield Figure(f"{name}: arm error", f"{error:.2f}°{note}", "4°", error < 4)
    for part, directions in (("trunk", _trunk), ("head", _head), ("hands", _hands)) if name == "Adonis" else ():
        error = np.nanmean(compared(directions)[1])
        yield Figure(f"{name}: {part} error", f"{error:.2f}°", "6°", error < 6)
    jerks = np.vstack([np.diff(m.joint_pos, 3, axis=0) * m.fps**3 for m in motions if m.fps > 100])
    yield Figure(f"{name}: RMS joint jerk at 120 Hz", f"{np.sqrt(np.mean(jerks**2)):,.0f} rad/s³")


def _in_torso(body: Motion, vectors: list[np.ndarray]) -> np.ndarray:
    return np.einsum("fij,fvj->fvi", torso_axes(body), unit_rows(np.stack(vectors, axis=1)))


def _trunk(body: Motion) -> np.ndarray:
    """Which way is up, and which way the hips' line runs over the floor."""
    hips = (body.path("left_hip") - body.path("right_hip")) * (1, 1, 0)
    return _in_torso(body, [np.broadcast_to((0.0, 0.0, 1.0), hips.shape), hips])


def _head(body: Motion) -> np.ndarray:
    left = body.path("left_ear")
    right = body.path("right_ear")
    return _in_torso(body, [body.path("nose") - (left + right) / 2, left - right])


def _hands(body: Motion) -> np.ndarray:
    return _in_torso(body, [body.path(f"{side}_hand") - body.path(f"{side}_wrist") for side in SIDES])


def _feet(name: str, robot: Robot, takes: list[Motion], motions: list[RobotMotion]) -> Iterator[Figure]:
    """A foot counts as planted while the performer's ankle and toes are both low and slower than 10 cm/s."""
    speeds = []
    heights = []
    for take, motion in zip(takes, motions, strict=True):
        points = np.array([[take.path(f"{side}_{joint}") for side in SIDES] for joint in ("ankle", "foot")])
        reach = max(1, round(0.04 * take.fps))
        moved = np.linalg.norm(np.roll(points, -reach, axis=2) - np.roll(points, reach, axis=2), axis=3)
        low = points[..., 2] < np.nanpercentile(points[..., 2], 10, axis=(1, 2), keepdims=True) + 0.04
        planted = (low & (moved * take.fps / (2 * reach) < 0.1)).all(axis=0).T
        measures = audit(robot, motion)
        speeds.append(_on_takes_clock(motion, measures.sole_speed, take.time)[planted])
        heights.append(np.abs(_on_takes_clock(motion, measures.sole_height, take.time)[planted]))
    for what, values, scale, unit, bound in (("slide", speeds, 100, "cm/s", 1), ("height", heights, 1000, "mm", 5)):
        values = np.concatenate(values) * scale
        measured = f"mean {np.nanmean(values):.2f} {unit}, {np.mean(values < bound):.1%} of frames within"
        yield Figure(f"{name}: planted feet's {what}", measured, f"{bound} {unit}", np.nanmean(values) < bound)
