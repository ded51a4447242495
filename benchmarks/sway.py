"""`calibrate balance` on made-up people that its network never saw, and a robot's sway beside real people's."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks.figure import DATA, Figure
from kinemime import Robot, calibrate_balance
from kinemime.calibration.balance.pendulum import NAMES, PRIOR_MEAN, PRIOR_STD, TRAINING_HIGH, TRAINING_LOW
from kinemime.calibration.balance.sway_fit import SwayModel, refine
from kinemime.calibration.balance.sway_network import SHIPPED_NETWORK, predict_parameters
from kinemime.calibration.balance.synthetic_subjects import SyntheticSubject
from kinemime.common.onnx_runtime import open_session
from kinemime.pipeline.calibrate.sway import TEST_SECONDS, TEST_TILTS, fit_sway
from kinemime.robots.balance.person import TYPICAL
from kinemime.robots.simulation.balance_trials import Trials
from kinemime.robots.simulation.human_sway import sway_response

PEOPLE = 200
SEARCHED = 10
TARGET = "0.9; stiffness and gravity_gain are well identifiable only as their sum"


def run() -> Iterator[Figure]:
    session = open_session(SHIPPED_NETWORK, 1)
    random = np.random.default_rng(2**40)
    for body, has_hip in (("single", False), ("double", True)):
        subjects = [SyntheticSubject.draw(random, has_hip=has_hip) for _ in range(PEOPLE)]
        cases = [(each.responses(TEST_TILTS, TEST_SECONDS, random), each.height) for each in subjects]
        truth = np.array([each.ankle for each in subjects])
        start = time.process_time()
        guesses = np.array([predict_parameters(session, *case) for case in cases])
        guessing = (time.process_time() - start) / PEOPLE
        fits = [fit_sway(first, SwayModel(*case)) for first, case in zip(guesses, cases, strict=True)]
        for how, found in (("network", guesses), ("polished", np.array([fit.parameters for fit in fits]))):
            ours, true = (np.column_stack([each, each[:, 0] + each[:, 2]]) for each in (found, truth))
            scores = 1 - ((ours - true) ** 2).mean(axis=0) / true.var(axis=0)
            said = ", ".join(
                f"{name} {score:.3f}" for name, score in zip((*NAMES, "stiffness + gravity_gain"), scores, strict=True)
            )
            yield Figure(f"R², {body} pendulum, {how}", said, TARGET, bool(np.delete(scores, (0, 2)).min() > 0.9))
        low, high = np.array([fit.intervals for fit in fits]).transpose(2, 0, 1)
        held = ((low <= truth) & (truth <= high)).mean(axis=0)
        steps = np.median([fit.steps for fit in fits])
        yield Figure("95% intervals that hold the truth", f"{held.min():.0%} to {held.max():.0%}; {steps:g} steps")
        if not has_hip:
            yield from _from_scratch(cases, truth, guesses, guessing)
    yield from _beside_people()


def _error(found, truth) -> float:
    return float((((np.array(found) - truth) / PRIOR_STD) ** 2).mean())


def _from_scratch(cases, truth, guesses, guessing) -> Iterator[Figure]:
    """Each is stopped as soon as its mean error over the people is the network's, or is at its least."""
    rounds = []
    for steps in (1, 2, 3, 4, 6, 8):
        start = time.process_time()
        found = [refine(SwayModel(*case), PRIOR_MEAN, steps).parameters for case in cases[:60]]
        rounds.append((_error(found, truth[:60]), (time.process_time() - start) / 60))
        if rounds[-1][0] <= _error(guesses[:60], truth[:60]):
            break
    yield _speed("our own least squares", rounds, _error(guesses[:60], truth[:60]), guessing)

    paths = np.array([_searched(case) for case in cases[:SEARCHED]]).transpose(1, 0, 2)
    rounds = [(_error(each[:, 1:], truth[:SEARCHED]), each[:, 0].mean()) for each in paths]
    yield _speed("differential evolution", rounds, _error(guesses[:SEARCHED], truth[:SEARCHED]), guessing)


def _searched(case, generations=80) -> list:
    """The time taken and the best parameters after each generation."""
    start = time.process_time()
    path = []
    model = SwayModel(*case)
    differential_evolution(
        lambda parameters: (model.residuals(parameters) ** 2).sum(),
        np.column_stack([TRAINING_LOW, TRAINING_HIGH]),
        callback=lambda best, convergence: path.append([time.process_time() - start, *best]),
        **{"maxiter": generations, "popsize": 6, "tol": 0, "polish": False, "seed": 0},
    )
    return path + path[-1:] * (generations - len(path))


def _speed(peer, rounds, error, guessing) -> Figure:
    reached, seconds = next((each for each in rounds if each[0] <= error), min(rounds))
    said = f"{seconds / guessing:.0f}x: {guessing * 1e3:.2f} ms against {seconds * 1e3:.0f} ms"
    said += "" if reached <= error else f", which still has {np.sqrt(reached / error):.2f}x the error"
    return Figure(f"Network against {peer} from scratch", said, "100x", seconds / guessing >= 100)


def _beside_people() -> Iterator[Figure]:
    trials = Trials(Robot.load("adonis-biped"), "mujoco")
    for name in ("tilt_com_eyes_closed", "tilt_segments"):
        result = calibrate_balance(DATA / "posture" / f"{name}.csv")
        yield Figure(f"Response accounted for, {name}", f"{result.fit.explained:.1%}")
        people = result.responses[-1]
        for whose, person in (("typical", TYPICAL), ("calibrated", result.person)):
            ratio = sway_response(trials, 1.0, people.frequency[:9], person) / people.sway[:9]
            gain = np.exp(np.log(np.abs(ratio)).mean())
            phase = np.abs(np.angle(ratio, deg=True)).mean()
            said = f"{gain:.2f} of their gain; phase {phase:.0f}° off"
            yield Figure(f"Robot, {whose} parameters, to 1.35 Hz", said, "alike", 0.67 < gain < 1.5 and phase < 30)
    gains = [abs(sway_response(trials, degrees, np.array([0.15]))[0]) for degrees in (1, 2, 4)]
    said = ", ".join(f"{gain:.1f}" for gain in gains)
    yield Figure("Its gain at 0.15 Hz for 1°, 2° and 4°", said, "falls", gains == sorted(gains, reverse=True))
