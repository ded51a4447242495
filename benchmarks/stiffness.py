"""Stiffness and viscosity of a simulated, shaken arm, beside a plain Kalman filter and smoother from statsmodels."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.signal import butter, sosfilt
from statsmodels.tsa.statespace.mlemodel import MLEModel

from benchmarks.figure import Figure
from kinemime.calibration.stiffness.arm import Arm
from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.calibration.stiffness.estimate import estimate
from kinemime.calibration.stiffness.online import OnlineEstimator
from kinemime.common.geometry import Array
from tests.calibration.stiffness.excited_arm import FORE, RATE, UPPER, Trial, noisy, trial

ARM = Arm(UPPER, FORE)
STRIDE = 50
SEEDS = 6


class RandomWalk(MLEModel):
    def __init__(self, regressors: Array, torque: Array) -> None:
        prior = {"initial_state": np.zeros(4), "initial_state_cov": 1e4 * np.eye(4)}
        super().__init__(torque, k_states=4, initialization="known", loglikelihood_burn=4, **prior)
        self["design"] = regressors.T[None].copy()
        self["transition"] = np.eye(4)
        self["selection"] = np.eye(4)

    def update(self, params: Array, **options: object) -> None:
        variances = np.exp(super().update(params, **options))
        self["obs_cov", 0, 0] = variances[0]
        self["state_cov"] = np.diag(np.repeat(variances[1:], 2))


def by_statsmodels(done: Trial, torque: Array) -> list[tuple[float, float]]:
    """The filter's errors and the smoother's, on the same band at 20 Hz, with the variances fitted by likelihood."""
    signals = np.hstack([-done.angles, -done.rates, torque])
    band = sosfilt(butter(3, (0.5, 9.5), "bandpass", fs=RATE, output="sos"), signals - signals[:50].mean(0), 0)[
        ::STRIDE
    ]
    with warnings.catch_warnings(action="ignore"):
        fits = [RandomWalk(band[:, :4], each).fit([-5, -1, -6], disp=False, cov_type="none") for each in band[:, 4:].T]
    both = (np.stack([getattr(fit, name).T for fit in fits], 1) for name in ("filtered_state", "smoothed_state"))
    return [done.error(done.time[::STRIDE], values[..., :2], values[..., 2:]) for values in both]


def ours(done: Trial, recording: ArmRecording, robust: bool = True) -> tuple[float, float]:
    found = estimate(recording, robust=robust)
    return done.error(found.time, found.stiffness, found.viscosity)


def online(done: Trial, torque: Array, robust: bool = True) -> tuple[float, float]:
    estimator = OnlineEstimator(RATE, robust=robust)
    rows = []
    for first in range(0, len(torque), STRIDE):
        estimator.add(*(each[first : first + STRIDE] for each in (done.angles, done.rates, torque)))
        rows.append((estimator.stiffness, estimator.viscosity))
    return done.error(done.time[STRIDE - 1 :: STRIDE], *np.swapaxes(rows, 0, 1))


def _seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def run() -> Iterator[Figure]:
    cases: dict[str, list] = {"joint torques": [], "hand forces": [], "online": [], "a sudden step, joint torques": []}
    for seed in range(3):
        done = trial(seed)
        stepping = trial(seed, step=True)
        angles = noisy(done.angles, 1e-4, 2, seed)
        torque = noisy(done.torque, 0.2, 2, seed + 10)
        applied = ARM.torque_of(angles, noisy(done.force, 0.3, 2, seed + 10))
        errors = (
            ours(done, ArmRecording.from_samples(done.time, angles, muscle=torque)),
            ours(done, ArmRecording.from_samples(done.time, angles, ARM, applied=applied)),
            online(done, torque),
            ours(
                stepping,
                ArmRecording.from_samples(done.time, stepping.angles, muscle=noisy(stepping.torque, 0.2, 2, seed)),
            ),
        )
        for rows, error in zip(cases.values(), errors, strict=True):
            rows.append(error)
    for name, rows in cases.items():
        worst = np.max(rows, axis=0)
        yield Figure(f"Stiffness; viscosity error, {name}", "{:.1%}; {:.1%}".format(*worst), "10%", worst.max() < 0.1)

    for shape in (1.5, 2, 4, 8):
        rows = []
        for seed in range(SEEDS):
            done = trial(seed % 3)
            recording = ArmRecording.from_samples(
                done.time, done.angles, muscle=(torque := noisy(done.torque, 1, shape, seed))
            )
            offline = ours(done, recording), ours(done, recording, robust=False)
            rows.append((*offline, online(done, torque), online(done, torque, False), *by_statsmodels(done, torque)))
        robust, plain, live, plain_live, filtered, smoothed = np.mean(rows, axis=(0, 2))
        what = f"Error under 1 N·m of noise of shape {shape:g}"
        target = f"plain: ours {plain:.2%}, statsmodels' smoother {smoothed:.2%}"
        yield Figure(what, f"{robust:.2%}", target, robust <= 1.001 * min(plain, smoothed))
        target = f"plain: ours {plain_live:.2%}, statsmodels' filter {filtered:.2%}"
        yield Figure(f"{what}, online", f"{live:.2%}", target, live <= 1.001 * min(plain_live, filtered))

    done = trial()
    torque = noisy(done.torque, 0.2, 2, 0)
    jobs = (
        lambda: estimate(ArmRecording.from_samples(done.time, done.angles, muscle=torque)),
        partial(online, done, torque),
        partial(by_statsmodels, done, torque),
    )
    whole, live, peer = done.time[-1] / np.min([[_seconds(job) for job in jobs] for _ in range(5)], axis=0)
    yield Figure(
        "Speed at 1 kHz", f"{whole:.0f}x real time", f"100x; statsmodels {peer:.0f}x", whole > max(100, 2 * peer)
    )
    yield Figure("Speed at 1 kHz, online", f"{live:.0f}x real time", "100x", live > 100)
