"""A simulated robot that is handed one load after another in the middle of a movement, without being told."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinemime import Cue, Robot, Score
from kinemime.motion.target import Target
from kinemime.pipeline.performance import score_target
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.cerebellum import Practice
from kinemime.robots.practice.memory import Memory
from kinemime.robots.simulation import Simulation


def lifting(seconds: float) -> Target:
    swing = {
        "frequency": 0.5,
        "center": [0.7, -0.7, 0.9, 0.2],
        "amplitude": [0.3, 0.4, 0.5, 0.1],
        "phase": [0, 1, 2, 3],
    }
    return score_target(Score(seconds, 30, (Cue(0, seconds, "arms", "oscillation", swing),)))


def handed(
    robot: Robot, memory: Memory, loads: Sequence[tuple[float, float]], target: Target | None = None
) -> Iterator[tuple[float, float, Simulation]]:
    """`loads` are kilograms and seconds. After each step, yields the load and the time since it was handed over."""
    target, now = target or lifting(sum(seconds for _, seconds in loads)), 0.0
    with Simulation(robot, "mujoco", practice=Practice(memory)) as simulation:
        simulation.start(target, now)
        for load, seconds in loads:
            model, bodies = simulation.world._model, Mechanism.of(robot, payload=load).bodies
            rows = [model.body(f"body{index}").id for index in range(len(bodies))]
            model.body_mass[rows], model.body_ipos[rows] = bodies["mass"], bodies["centre"]
            model.body_inertia[rows], model.body_iquat[rows] = bodies["inertia"], bodies["principal_wxyz"]
            for tick in range(round(seconds / simulation.period)):
                simulation.advance(simulation.control_step(target, now), now)
                now += simulation.period
                yield load, (tick + 1) * simulation.period, simulation


def slowest_switch(
    robot: Robot, memory: Memory, loads: Sequence[tuple[float, float]], target: Target | None = None
) -> float:
    """The longest time after a change at which either arm's leading pair of models was still another load's."""
    slowest = 0.0
    for load, since, _ in handed(robot, memory, loads, target):
        leading = memory.pairs["load"][(0, 1), memory.pairs["responsibility"].argmax(axis=1)]
        if np.abs(leading - load).max() > 0.15:
            slowest = max(slowest, since)
    return slowest
