"""How well the physical check foretells where a tracking policy fails on the G1, and what the verdict costs.

Each motion is cut into windows of 4 s. A window has the worst level of the physical findings in it, and is lost if wbc
fails in it or within 0.3 s after. `benchmarks/policies.py` says where the policy and the maker's motions go.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

import kinemime
from benchmarks.commands import GMR_PYTHON, run_gmr
from benchmarks.figure import DATA, Figure
from benchmarks.policies import FOLDER, G1, POLICIES, planned
from benchmarks.whole_body import CLIP_SECONDS, CLIPS, FPS, clip, frames_of
from kinemime import Robot
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.physics_findings import physics_findings
from kinemime.pipeline.reports.verdict import LEVELS, Level
from kinemime.robots.feasibility.check import check_feasibility
from kinemime.robots.policies.rollout import track

WINDOW = 4.0  # seconds
_DELAY = 0.3  # seconds
STAGES = ("transcribing", "playing, retargeting and mending", "the physical check", "the rest of the verdict")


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
    """Means over the clips of `whole_body`. GMR takes each clip just after we do, and checks nothing."""
    for kind, takes in (("Upright", ("walk", "run", "dance")), ("Falls", ("fall_and_get_up",))):
        ours = []
        theirs = []
        for take, start in [(name, first) for name in takes for first in CLIPS[name]]:
            ours.append(np.min([stage_costs(robot, clip(take, start)) for _ in range(3)], axis=0))
            if GMR_PYTHON:
                theirs.append(run_gmr(take, frames_of(start), robot.joint_names)[1])
        means = np.mean(ours, axis=0)
        for name, cost in zip(STAGES, means, strict=True):
            yield Figure(f"{kind}: {name}", f"{cost:.0f} µs a frame")
        if theirs:
            cost = 1e6 * np.mean(theirs) / (FPS * CLIP_SECONDS)
            ratio = cost / means[:-1].sum()
            yield Figure(f"{kind}: up to the check, against GMR", f"{ratio:.1f}x ({cost:.0f} µs)", "25x", ratio >= 25)


def stage_costs(robot: Robot, performer: kinemime.Motion) -> np.ndarray:
    """The microseconds of processor time that each of `STAGES` takes for a frame."""
    times = [time.process_time()]
    score = kinemime.transcribe(performer)
    times.append(time.process_time())
    plan = kinemime.perform(score, robot)
    times.append(time.process_time())
    assessment = Assessment(performer, (robot, plan))
    assert assessment.feasibility
    times.append(time.process_time())
    assessment.summary()
    times.append(time.process_time())
    return 1e6 * np.diff(times) / len(plan)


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
