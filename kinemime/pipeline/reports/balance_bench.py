"""The balance trials on one robot, each with its verdict and something to plot."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.channels import REST, SLICES
from kinemime.motion.target import Target
from kinemime.pipeline.macarena import MACARENA
from kinemime.pipeline.performance import score_target
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.gait import GAIT_PART
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot
from kinemime.robots.simulation.balance_trials import Trials, largest_passing, run
from kinemime.robots.simulation.human_sway import sway_response
from kinemime.robots.simulation.stiff_pd_baseline import STIFFNESSES

_DIRECTIONS = {"forward": 0.0, "sideways": math.pi / 2, "backward": math.pi}
_FREQUENCIES = np.array([0.05, 0.15, 0.25, 0.45, 0.55, 0.75, 0.95, 1.15, 1.35, 1.75])


@dataclass(frozen=True, eq=False)
class Outcome:
    trial: str
    measured: str
    target: str
    met: bool
    axes: tuple[str, str]  # the labels of x and y
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    bars: dict[str, float] = field(default_factory=dict)


def tilt(trials: Trials) -> Outcome:
    dance = score_target(Score.load(MACARENA))
    tunings = (trials.sway(dance, 8.0, stiff=stiff) for stiff in STIFFNESSES)
    steadiest = max(tunings, key=lambda tuning: (tuning[0].time[-1], -np.mean(tuning[1] ** 2)))
    runs = {"DEC": trials.sway(dance, 8.0), "stiff PD": steadiest}
    rms_sway = {name: float(np.sqrt(np.mean(sway**2))) for name, (_, sway) in runs.items()}
    falls = {name: motion.fell_at for name, (motion, _) in runs.items()}
    return Outcome(
        "Macarena on a floor pitching ±8°",
        "; ".join(
            f"{name} sways {rms_sway[name]:.2f}°" if at is None else f"{name} falls at {at:.1f} s"
            for name, at in falls.items()
        ),
        "no fall; under half stiff PD's trunk sway",
        falls["DEC"] is None and rms_sway["DEC"] < rms_sway["stiff PD"] / 2,
        ("seconds", "trunk sway, degrees"),
        {name: (motion.time, sway.clip(-15, 15)) for name, (motion, sway) in runs.items()},
    )


def pushes(trials: Trials) -> Outcome:
    bars: dict[str, float] = {}
    summary = []
    met = True
    for name, direction in _DIRECTIONS.items():
        capture_impulse = trials.capture_impulse(direction)
        stands = partial(trials.stands_push, direction=direction)
        no_step = largest_passing(partial(stands, may_step=False), 0.6 * capture_impulse, capture_impulse, 4)
        stepping = max(no_step, largest_passing(stands, capture_impulse, 2.6 * capture_impulse, 4))
        stiff = trials.largest_stiff_push(direction, capture_impulse)
        bars |= {
            f"{name}: capture point": capture_impulse,
            f"{name}: no step": no_step,
            f"{name}: stepping": stepping,
            f"{name}: stiff PD": stiff,
        }
        summary.append(
            f"{name} {no_step / capture_impulse:.0%} and {stepping / stiff:.2f}x"
            if stiff
            else f"{name}: stiff PD cannot stand"
        )
        met &= no_step >= 0.899 * capture_impulse and stepping >= 1.999 * stiff
    target = "90% of the capture point's impulse with no step; 2x stiff PD's with steps"
    return Outcome("Pushes", "; ".join(summary), target, met, ("N·s", ""), bars=bars)


def delay(trials: Trials) -> Outcome:
    learned, none, smith = (1000 * trials.longest_delay(name) for name in ("learned", "none", "smith"))
    return Outcome(
        "Extra sensing delay",
        f"{learned:.0f} ms; {none:.0f} with no predictor, {smith:.0f} with Smith's",
        "120 ms; 2x that with no predictor; more than Smith's",
        learned >= max(120, 2 * none) and learned > smith,
        ("ms", ""),
        bars={"learned predictor": learned, "no predictor": none, "Smith's": smith},
    )


def payload(trials: Trials) -> Outcome:
    carrying = REST.copy()
    for arm in ("left_arm", "right_arm"):
        carrying[SLICES[arm]] = (0.0, -1.4, 1.5, 0.0)
    lean = trials.payload_lean(Target.from_features(np.zeros(1), carrying[None]), 0.05)
    summary = "falls" if math.isnan(lean) else f"leans {lean:.1f}°"
    return Outcome("5% of its mass in each hand, forearms forward", summary, "no fall; under 2°", lean < 2, ("", ""))


def human_sway(trials: Trials) -> Outcome:
    gains = {degrees: np.abs(sway_response(trials, degrees, _FREQUENCIES)) for degrees in (1.0, 4.0)}
    small, large = (float(gain[:3].mean()) for gain in gains.values())
    return Outcome(
        "Human parameters on a pseudo-random tilt",
        f"gain {small:.1f} at 1°, {large:.1f} at 4°" if math.isfinite(small + large) else "falls",
        "gain falls as the tilt grows",
        large < small,
        ("hertz", "sway over tilt"),
        {f"{degrees:g}°": (_FREQUENCIES, gain) for degrees, gain in gains.items() if np.isfinite(gain).all()},
    )


def start_and_stop(trials: Trials, seeds: int = 3) -> Outcome:
    runs = [trials.start_and_stop(seed) for seed in range(seeds)]
    passed = sum(passes for passes, _ in runs)
    motion = runs[0][1]
    return Outcome(
        "40 s: self start, held, pushed, self stop",
        f"{passed} of {seeds} seeds",
        "all, with mass and friction ±20%",
        passed == seeds,
        ("seconds", "sideways, metres"),
        {"hips": (motion.time, motion.root_pos[:, 1])},
    )


def walking(trials: Trials) -> Outcome:
    walk_end = 1 + 5 / sum(trials.robot.anatomy.legs[0].lengths) / 0.5
    wave = {"frequency": 1.5, "center": [0.3, -0.2, 0, 1.5], "amplitude": [0, 0, 0, 0.5]}
    cues = (
        Cue(0, walk_end + 7, "right_arm", "oscillation", wave),
        Cue(1, walk_end, GAIT_PART, "gait", {"speed": 0.5}),
        Cue(walk_end, walk_end + 4, GAIT_PART, "gait", {"turn": math.pi / 8}),
    )
    motion = run(trials.simulation(), score_target(Score(walk_end + 7, 30, cues)), walk_end + 7)
    forward = trials.robot.anatomy.pelvis.rotation(trials.poses(motion)[-1])[:, 0]
    distance = float(np.ptp(motion.root_pos[:, 0]))
    turned = math.degrees(math.atan2(forward[1], forward[0]))
    stopped = np.ptp(motion.root_pos[-50:], axis=0).max() < 0.03
    summary = f"{distance:.1f} m, {turned:.0f}°, {'stops' if stopped else 'does not stop'}"
    return Outcome(
        "Walking while waving",
        summary if motion.fell_at is None else f"falls at {motion.fell_at:.1f} s",
        "5 m, a quarter turn and a stop",
        bool(motion.fell_at is None and stopped and distance > 4.8 and abs(turned - 90) < 10),
        ("seconds", "metres"),
        {"forward": (motion.time, motion.root_pos[:, 0]), "left": (motion.time, motion.root_pos[:, 1])},
    )


TRIALS: dict[str, Callable[[Trials], Outcome]] = {
    "tilt": tilt,
    "pushes": pushes,
    "delay": delay,
    "payload": payload,
    "human": human_sway,
    "start-stop": start_and_stop,
    "walk": walking,
}


def bench_balance(
    robot: Robot, driver: str | None = None, names: Sequence[str] = (), seeds: int = 3, progress: Progress = no_progress
) -> Iterator[Outcome]:
    """The named trials, or all of them. `seeds` is how often the start-stop trial is run."""
    if not robot.anatomy.floating:
        raise InputError(f'{robot.source} does not stand on free legs. Try `robot="adonis-biped"`, or a legged URDF.')
    for name in names:
        if name not in TRIALS:
            raise UnknownNameError("trial", name, TRIALS)
    trials = Trials(robot, driver)
    chosen = names if names else list(TRIALS)
    for done, name in enumerate(chosen):
        progress("Running the trials", done, len(chosen))
        yield start_and_stop(trials, seeds) if name == "start-stop" else TRIALS[name](trials)
