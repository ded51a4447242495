"""The whole body, live, on the G1: travel and contacts from mocap and from one camera, and who can follow them.

It runs on the sources' clocks, so a busy machine changes nothing. KINEMIME_POLICIES is as for `benchmarks.policies`.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from benchmarks.policies import G1, POLICIES
from kinemime import Imitator, Motion, Robot, load
from kinemime.motion.channels import FOOT_CONTACTS, ROOT
from kinemime.motion.features import extract_features
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.video_source import read_frames
from kinemime.robots.dynamics.measured import measured_motion
from kinemime.robots.policies.live_simulation import PolicySimulation
from kinemime.robots.policies.policy import Policy
from kinemime.robots.simulation import Simulation

FPS = 30
LATENCY = 0.015  # seconds
LEAD_IN = np.arange(-24, 0) / FPS  # as a live file has
MOCAP = ("mocap/cmu/02_01.amc", "mocap/lafan1/walk.bvh", "mocap/lafan1/run.bvh", "mocap/lafan1/dance.bvh")
# A take, its first and last second, a look, a camera and the image's size. No constant was chosen on these.
WALKS = (
    ("05_01", 0, 5, "gold", Shot("whole_body", 0, 5), (1280, 720)),
    ("07_03", 0, 3.5, "teal", Shot("whole_body", 90, 10), (854, 480)),
    ("07_06", 0, 3.5, "coral", Shot("whole_body", 45, 15, 50), (854, 480)),
    ("16_31", 0, 4.5, "navy", Shot("whole_body", 10, 8, 45), (640, 480)),
    ("08_01", 0, 2.3, "gold", Shot("whole_body", 180, 5, 35), (854, 480)),
    ("segments/86_01.amc", 9.5, 16.5, "coral", Shot("whole_body", 30, 10, 45), (854, 480)),
)
# Real people whose feet are in view, and do not move.
STANDING = ("measured/gesture_1", "measured/gesture_4", "measured/gesture_6", "measured/sit_to_stand")


def run() -> Iterator[Figure]:
    robot = Robot.load(G1)
    takes = {name: take(name, 0, 20) for name in MOCAP}
    for name, motion in takes.items():
        roots, features = planned(robot, motion)
        yield _path(f"Planned path, {name}", robot, motion, motion.time, roots, 0.1)
        agreed = np.mean((features == extract_features(motion).values)[:, FOOT_CONTACTS : FOOT_CONTACTS + 2])
        yield Figure(f"Foot contacts that agree with hindsight, {name}", f"{agreed:.0%}")
    takes = {name: (motion, motion) for name, motion in takes.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, start, end, look, shot, size in WALKS:
            truth = take(name, start, end)
            render_performer(truth, Path(folder) / "walk.mp4", size=size, camera=shot, look=look, fps=FPS)
            seen = tracked(Path(folder) / "walk.mp4")
            takes[f"a video of {name}"] = truth, seen
            yield _path(f"Planned path, a video of {name}", robot, truth, seen.time, planned(robot, seen)[0], 0.2)
    for name in STANDING:
        feet = tracked(DATA / f"video/{name}.mp4").path("left_ankle")[:, :2]
        first, last = (np.nanmedian(part, axis=0) for part in (feet[:FPS], feet[-FPS:]))
        yield Figure(f"Drift of a standing foot, {name}", f"{100 * np.linalg.norm(last - first):.0f} cm")
    yield from _followers(robot, takes)


def _followers(robot: Robot, takes: dict[str, tuple[Motion, Motion]]) -> Iterator[Figure]:
    policies = {name: Policy.load(path) for name, path in POLICIES.items() if path.exists()}
    for name, (truth, seen) in takes.items():
        simulations = {"DEC": Simulation(robot, "mujoco")}
        simulations |= {each: PolicySimulation(robot, policy) for each, policy in policies.items()}
        for follower, simulation in simulations.items():
            motion = followed(robot, simulation, seen)
            share = path_length(motion.time, motion.root_pos) / _true_length(robot, truth)
            yield Figure(f"Path covered by {follower}, {name}", "fell" if motion.fell_at else f"{share:.0%}")


def take(name: str, start: float, end: float) -> Motion:
    """Some seconds of a file or of a CMU training take, at 30 Hz and from time 0."""
    if "/" in name:
        motion = load(DATA / name)
    else:
        with np.load(DATA / "training/cmu_30hz_mm.npz") as cmu:
            paths = dict(zip(cmu["joint_names"].tolist(), cmu[name].swapaxes(0, 1) / 1000, strict=True))
            motion = Motion.of(np.arange(len(cmu[name])) / FPS, paths)
    stride = round(motion.fps / FPS)
    time = motion.time[::stride] - motion.time[0] - start
    return Motion(time, motion.joints, motion.positions[::stride], motion.confidence[::stride]).between(0, end - start)


def tracked(video: Path) -> Motion:
    tracker = Tracker()
    for frame in read_frames(video):
        for time in LEAD_IN:
            tracker.track(replace(frame, time=time))
        break
    return Motion.from_poses([tracker.track(frame).pose for frame in read_frames(video)])


def _with_lead_in(motion: Motion) -> list:
    return [*(replace(motion.pose(0), time=time) for time in LEAD_IN), *motion]


def planned(robot: Robot, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
    """The robot's root and the performer's features in each frame."""
    imitator = Imitator()
    backend = PlannedBackend(robot)
    rows = []
    for pose in _with_lead_in(motion):
        backend.follow(imitator.push(pose), Observation(pose, 0.0))
        rows.append([*backend.state().root_pos, *imitator.features])
    return tuple(np.split(np.array(rows[len(LEAD_IN) :]), [3], axis=1))


def followed(robot: Robot, simulation: Simulation | PolicySimulation, motion: Motion) -> RobotMotion:
    """What the simulated robot does, when each Target reaches it `LATENCY` after its frame."""
    imitator = Imitator()
    first, *poses = _with_lead_in(motion)
    target = imitator.push(first)
    now = first.time
    simulation.start(target, now)
    rows = []
    for pose in poses:
        while now < pose.time + LATENCY:
            simulation.advance(simulation.control_step(target, now), now)
            now += simulation.period
        target = imitator.push(pose, delay=LATENCY)
        rows.append(simulation.measure(now).numbers)
    simulation.__exit__()
    return measured_motion(np.array(rows[len(LEAD_IN) - 1 :]), robot.joint_names)


def path_length(time: np.ndarray, positions: np.ndarray) -> float:
    """In chords of about half a second."""
    times = np.linspace(time[0], time[-1], round(2 * np.ptp(time)) + 1)
    return float(np.linalg.norm(np.diff(resampled(time, positions[:, :2], times), axis=0), axis=1).sum())


def _true_length(robot: Robot, truth: Motion) -> float:
    """At the robot's size."""
    return path_length(truth.time, extract_features(truth).values[:, ROOT:]) * sum(robot.anatomy.legs[0].lengths)


def _path(what: str, robot: Robot, truth: Motion, time: np.ndarray, roots: np.ndarray, most: float) -> Figure:
    length = _true_length(robot, truth)
    error = path_length(time, roots) / length - 1
    return Figure(what, f"{error:+.0%} of {length:.1f} m", f"{most:.0%}", abs(error) <= most)
