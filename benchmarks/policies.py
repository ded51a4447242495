"""Whether a tracking policy can follow a motion under physics, on the G1.

A run fails when the torso is 25 cm off the motion's height or 60° off its tilt. It is then put back on the motion, so
that a pass can fail many times. A clean run has no failure. Each seed biases the encoders by up to 0.01 rad.

    python -m benchmarks.policies [--policy P] [--seeds N] [--start S] [--end S] FILE...

A file is a recording or a score, which is retargeted, or the G1's motion, which is taken as it is: a joint table or
Unitree's CSV. The policies are not ours to ship. KINEMIME_POLICIES names a folder with wbc/policy.onnx and its
config.yaml, twist2/twist2_1017_20k.onnx, and the maker's retargeted LAFAN1 takes in unitree/.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinemime
from benchmarks.commands import GMR_PYTHON, run_gmr
from benchmarks.figure import DATA, Figure
from kinemime import Robot
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.body.robot_performer import RobotPerformer
from kinemime.robots.conditions import Conditions
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.reference import motion_at
from kinemime.robots.policies.rollout import Rollout, track

G1 = DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf"
FOLDER = Path(os.environ.get("KINEMIME_POLICIES", DATA / "policies"))
POLICIES = {"wbc": FOLDER / "wbc/policy.onnx", "twist2": FOLDER / "twist2/twist2_1017_20k.onnx"}
CLIP_SECONDS = (3.0, 23.0)
FALLS = DATA / "mocap/lafan1/fall_and_get_up.bvh"
SEEDS = 5


def planned(robot: Robot, path: Path, start: float = 0.0, end: float = np.inf) -> RobotMotion:
    """The robot's motion for these seconds of a file."""
    if path.suffix == ".json":
        plan = kinemime.perform(path, robot)
    elif isinstance(performer := kinemime.load(path, robot=robot.source), RobotPerformer):
        plan = performer.robot_motion
    else:
        return kinemime.perform(kinemime.transcribe(performer.between(start, end)), robot)
    return motion_at(plan, plan.time[(plan.time >= start) & (plan.time <= end)])


def passes(robot: Robot, plan: RobotMotion, policy: Policy, seeds: int = SEEDS) -> list[Rollout]:
    return [track(robot, plan, policy, conditions=Conditions(seed=seed), restart=True) for seed in range(seeds)]


def summary(plan: RobotMotion, rollouts: list[Rollout]) -> str:
    clean = sum(not rollout.failures for rollout in rollouts)
    failures = np.mean([len(rollout.failures) for rollout in rollouts])
    error = np.degrees(np.mean([np.abs(rollout.motion.joint_pos - plan.joint_pos) for rollout in rollouts]))
    return f"{clean} of {len(rollouts)} clean, {failures:.1f} failures a pass, joints {error:.1f}° off"


def run() -> Iterator[Figure]:
    robot = Robot.load(G1)
    files = [*sorted((DATA / "mocap/lafan1").glob("*.bvh")), *sorted((FOLDER / "unitree").glob("*_subject*.csv"))]
    plans = {file.name: planned(robot, file, *CLIP_SECONDS) for file in files}
    for name, path in POLICIES.items():
        if not path.is_file():
            yield Figure(name, f"not measured: it is not at {path}")
            continue
        policy = Policy.load(path)
        for take, plan in plans.items():
            rollouts = passes(robot, plan, policy)
            is_clean = not any(rollout.failures for rollout in rollouts)
            target = ("all clean", is_clean) if name == "wbc" else ()
            yield Figure(f"{name} on {take}", summary(plan, rollouts), *target)
        if name == "wbc":
            yield from _falls(robot, policy)


def _falls(robot: Robot, policy: Policy) -> Iterator[Figure]:
    """The take of falls, whole and in consecutive clips, as we retarget it and as GMR does."""
    plans = {"kinemime": planned(robot, FALLS)}
    if GMR_PYTHON:
        plans["GMR"], _ = run_gmr(FALLS.stem, slice(None), robot.joint_names)
    first, last = (round(30 * seconds) for seconds in CLIP_SECONDS)
    for name, plan in plans.items():
        clips = [plan.rows(slice(end - last + first, end + 1)) for end in range(last, len(plan), last - first)]
        clean = [sum(not rollout.failures for rollout in passes(robot, clip, policy)) for clip in clips]
        yield Figure(f"wbc on clips of {name}'s falls", f"{sum(clean)} of {SEEDS * len(clips)} clean: {clean}")
        yield Figure(f"wbc on all of {name}'s falls", summary(plan, passes(robot, plan, policy)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policies")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--policy", default="wbc", help=f"{', '.join(POLICIES)} or a path")
    parser.add_argument("--robot", default=G1)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--start", type=float, default=0.0)
    parser.add_argument("--end", type=float, default=np.inf)
    arguments = parser.parse_args()
    robot = Robot.load(arguments.robot)
    policy = Policy.load(POLICIES.get(arguments.policy, arguments.policy))
    for file in arguments.files:
        plan = planned(robot, file, arguments.start, arguments.end)
        rollouts = passes(robot, plan, policy, arguments.seeds)
        print(f"{file.name}, {np.ptp(plan.time):.0f} s: {summary(plan, rollouts)}", flush=True)
        for seed, rollout in enumerate(rollouts):
            if rollout.failures:
                print(f"  seed {seed} fails at", *(f"{failure.time:.1f}" for failure in rollout.failures))


if __name__ == "__main__":
    main()
