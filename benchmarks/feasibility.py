"""How well the physical check foretells where a tracking policy fails on the G1, and what the verdict costs.

Each motion is cut into windows of 4 s. A window has the worst level of the physical findings in it, and is lost if wbc
fails in it or within 0.3 s after. `benchmarks/policies.py` says where the policy and the maker's motions go.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

import kinemime
from benchmarks.figure import DATA, Figure
from benchmarks.policies import FOLDER, G1, POLICIES, planned
from kinemime import Robot
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.physics_findings import physics_findings
from kinemime.pipeline.reports.verdict import LEVELS, Level
from kinemime.robots.feasibility.check import check_feasibility
from kinemime.robots.policies.rollout import track

WINDOW = 4.0  # seconds
_DELAY = 0.3  # seconds


def windows(robot: Robot, plan: RobotMotion, failures: Iterable[float] = ()) -> Counter[tuple[Level, bool]]:
    """How many windows have each level, and whether they are lost. `failures` are times in seconds."""
    feasibility = check_feasibility(robot, plan)
    findings = list(physics_findings(feasibility, robot.joint_names)) if feasibility else []
    counts = Counter[tuple[Level, bool]]()
    for start in np.arange(plan.time[0], plan.time[-1] - 1, WINDOW):
        levels = [finding.level for finding in findings if finding.start < start + WINDOW and finding.end >= start]
        is_lost = any(start <= failure - _DELAY < start + WINDOW for failure in failures)
        counts[min(levels, key=LEVELS.index, default="clean"), is_lost] += 1
    return counts


def costs(robot: Robot) -> Iterator[Figure]:
    performer = kinemime.load(DATA / "mocap/lafan1/dance.bvh")
    plan = kinemime.perform(kinemime.transcribe(performer), robot)
    stages: dict[str, Callable[[], object]] = {
        "A take to joints, unmended": lambda: kinemime.perform(kinemime.transcribe(performer), robot, mend=False),
        "A take to joints": lambda: kinemime.perform(kinemime.transcribe(performer), robot),
        "The physical check": lambda: check_feasibility(robot, plan),
        "The whole verdict": lambda: Assessment(performer, (robot, plan)).summary(),
    }
    for name, stage in stages.items():
        seconds = []
        for _ in range(5):
            began = time.process_time()
            stage()
            seconds.append(time.process_time() - began)
        yield Figure(name, f"{1e6 * min(seconds) / len(plan):.0f} µs a frame")


def run() -> Iterator[Figure]:
    robot = Robot.load(G1)
    yield from costs(robot)
    if not POLICIES["wbc"].is_file():
        yield Figure("wbc", f"not measured: it is not at {POLICIES['wbc']}")
        return
    ours = sorted([*DATA.glob("mocap/lafan1/*.bvh"), *DATA.glob("mocap/cmu/*.amc"), *DATA.glob("mocap/formats/bvh/*")])
    for name, files in (("Ours", ours), ("The maker's", sorted((FOLDER / "unitree").glob("*.csv")))):
        counts = Counter[tuple[Level, bool]]()
        for plan in (planned(robot, file) for file in files):
            failures = track(robot, plan, POLICIES["wbc"], restart=True).failures
            counts += windows(robot, plan, [failure.time for failure in failures])
        for level in LEVELS:
            total = counts[level, True] + counts[level, False]
            yield Figure(f"{name}, windows that are {level}", f"{counts[level, True]} of {total} lost")
