"""Adonis under physics on the CMU takes, and the control process."""

import time
from collections.abc import Iterator

import numpy as np
import psutil

from benchmarks.figure import DATA, Figure
from kinemime import Motion, Robot, load, transcribe
from kinemime.motion.metrics import arm_error_degrees
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.performance import score_target
from kinemime.robots.audit import audit
from kinemime.robots.drivers.choice import SIMULATORS
from kinemime.robots.embodiment import body_motion
from kinemime.robots.simulation import Simulation, simulate
from kinemime.robots.simulation.balance_trials import STANDING


def cmu_takes() -> dict[str, tuple[Motion, Target]]:
    """Each take once, though some come in two formats."""
    files = {file.stem: file for ending in ("bvh", "amc") for file in sorted((DATA / "mocap/cmu").glob(f"*.{ending}"))}
    motions = {name: load(file) for name, file in sorted(files.items())}
    return {name: (motion, score_target(transcribe(motion))) for name, motion in motions.items()}


def step_microseconds(robot: Robot, target: Target) -> float:
    """The mean of a whole control step as Python calls it, with the retargeting in it."""
    seconds = []
    with Simulation(robot) as simulation:
        simulation.start(target, 0.0)
        for now in np.arange(0, 4, simulation.period).tolist():
            state = simulation.world.read()
            start = time.thread_time()
            reference = simulation.reference.step(target, now, simulation.controller.lean_limit)
            command = simulation.controller.step(reference, state)
            seconds.append(time.thread_time() - start)
            simulation.advance(command, now)
    return 1e6 * float(np.mean(seconds))


def run() -> Iterator[Figure]:
    adonis = Robot.load("adonis")
    takes = cmu_takes()
    for driver in SIMULATORS:
        simulate(adonis, STANDING, driver=driver)
        start = time.process_time()
        motions = [simulate(adonis, target, driver=driver) for _, target in takes.values()]
        speed = sum(np.ptp(motion.time) for motion in motions) / (time.process_time() - start)
        pairs = zip(takes.values(), motions, strict=True)
        errors = [np.nanmean(arm_error_degrees(take, body_motion(adonis, motion))) for (take, _), motion in pairs]
        measured = f"{np.mean(errors):.1f}°, worst take {max(errors):.1f}°"
        yield Figure(f"Simulated arm error on {len(takes)} CMU takes, {driver}", measured, "6°", max(errors) < 6)
        audits = [audit(adonis, motion) for motion in motions]
        beyond = sum(int((each.beyond_limit > 0).any(axis=1).sum()) for each in audits)
        fastest = max(a.speed_share.max() for a in audits)
        deepest = max(a.penetration.max() for a in audits)
        measured = f"{beyond}; {fastest:.0%}; {1000 * deepest:.1f} mm"
        what = f"Frames past a joint limit; share of top speed; self-penetration, {driver}"
        yield Figure(what, measured, "0; 100%; 5 mm", not beyond and fastest <= 1 and deepest < 0.005)
        yield Figure(f"Simulation speed, {driver}", f"{speed:.0f}x real time", "5x", speed >= 5)
    cost = step_microseconds(adonis, takes["143_35"][1])
    yield Figure("A control step, with retargeting", f"{cost:.0f} µs", "25 µs", cost < 25)

    start = time.monotonic()
    with ControlProcess() as control:
        control.wait_ready()
        ready = time.monotonic() - start
        stretch = takes["143_35"][1].rows(slice(0, 16))
        for _ in range(300):
            stretch.time[:] += time.monotonic() - stretch.time[0]
            control.publish(stretch, time.monotonic())
            time.sleep(1 / 30)
        megabytes = psutil.Process(control.pid).memory_info().rss / 1e6
        latencies = control.latencies
    measured = f"p50 {1000 * latencies.p50:.1f} ms, p99 {1000 * latencies.p99:.1f} ms"
    yield Figure("A new Target to its command", measured, "p50 2 ms", latencies.p50 < 0.002)
    yield Figure(
        "The control process: start to first command; memory", f"{ready:.1f} s; {megabytes:.0f} MB", "3 s", ready < 3
    )
