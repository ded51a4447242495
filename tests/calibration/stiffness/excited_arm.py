"""A two-link arm in MuJoCo whose stiffness and viscosity are known, and change, while a handle shakes it."""

from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np
from scipy.signal import butter, sosfilt
from scipy.stats import gennorm

from kinemime.common.geometry import Array

RATE, UPPER, FORE = 1000, 0.28, 0.32
# Each link's centre of mass, mass and inertia: heavier than the estimator expects, and as it expects.
_HEAVY = ((0.13, 2.3, 0.02), (0.19, 1.9, 0.03))
_USUAL = ((0.436 * UPPER, 1.96, 1.96 * (0.322 * UPPER) ** 2), (0.682 * FORE, 1.54, 1.54 * (0.468 * FORE) ** 2))
_LINK = '<joint axis="0 0 1"/><inertial pos="{0} 0 0" mass="{1}" diaginertia="{2} {2} {2}"/>'
_MODEL = f"""<mujoco><option timestep="{1 / RATE}" gravity="0 0 0"/><worldbody>
<body>{{}}<body pos="{UPPER} 0 0">{{}}<site pos="{FORE} 0 0"/></body></body></worldbody></mujoco>"""


@dataclass(frozen=True)
class Trial:
    time: Array
    angles: Array
    rates: Array
    torque: Array  # the muscles'
    force: Array  # on the hand
    stiffness: Array
    viscosity: Array

    def error(self, time: Array, stiffness: Array, viscosity: Array) -> tuple[float, float]:
        """For each, the root mean square of the error's matrix norm over the truth's, after the first second."""
        later, errors = time > 1, []
        for found, truth in ((stiffness, self.stiffness), (viscosity, self.viscosity)):
            truth = truth[np.round(time[later] * RATE).astype(int)]
            errors.append(np.sqrt(np.mean(((found[later] - truth) ** 2).sum((1, 2)) / (truth**2).sum((1, 2)))))
        return errors[0], errors[1]


@cache
def trial(
    seed: int = 0,
    seconds: float = 20.0,
    *,
    shaking: float = 5.0,
    tapping: float = 0.0,
    reaching: float = 0.2,
    pace: float = 1.0,
    step: bool = False,
    inertia_is_usual: bool = False,
) -> Trial:
    """Forces are newtons. The arm means to swing by `reaching` radians, at `pace` times 0.1 Hz or so.

    It stiffens and relaxes every ten seconds or, with `step`, stiffens at once halfway through.
    """
    random, time = np.random.default_rng(seed), np.arange(round(seconds * RATE)) / RATE
    force = sosfilt(
        butter(2, (0.5, 10), "bandpass", fs=RATE, output="sos"), random.standard_normal((len(time), 2)), axis=0
    )
    force *= shaking / force.std()
    force += (
        tapping * ((time + 1) % 2 < 0.06)[:, None] * np.column_stack([f(2 * (time // 2)) for f in (np.cos, np.sin)])
    )
    effort = (time > seconds / 2) * 1.0 if step else (1 - np.cos(2 * np.pi * time / 10)) / 2
    stiffness = np.array([[20.0, 6], [7, 14]]) + effort[:, None, None] * np.array([[20.0, 8], [8, 16]])
    viscosity = np.array([[1.2, 0.3], [0.3, 0.9]]) + effort[:, None, None] * np.array([[0.8, 0.2], [0.2, 0.5]])
    meant = (0.8, 1.5) + reaching * np.sin(2 * np.pi * np.outer(pace * time, (0.11, 0.07)))
    links = _USUAL if inertia_is_usual else _HEAVY
    model = mujoco.MjModel.from_xml_string(_MODEL.format(*(_LINK.format(*link) for link in links)))
    data, (angles, rates, torque), jacobian = mujoco.MjData(model), np.empty((3, len(time), 2)), np.zeros((3, 2))
    data.qpos[:] = meant[0]
    for k in range(len(time)):
        mujoco.mj_step1(model, data)
        mujoco.mj_jacSite(model, data, jacobian, None, 0)
        # The rate halfway through the step, so that a sample's angles, rates and torque are of one instant.
        angles[k], rates[k] = data.qpos, data.qvel + data.qacc / (2 * RATE)
        torque[k] = stiffness[k] @ (meant[k] - angles[k]) - viscosity[k] @ rates[k]
        data.qfrc_applied[:] = torque[k] + force[k] @ jacobian[:2]
        mujoco.mj_step2(model, data)
    return Trial(time, angles, rates, torque, force, stiffness, viscosity)


def noisy(signal: Array, deviation: float, shape: float, seed: int) -> Array:
    return signal + deviation / gennorm.std(shape) * gennorm.rvs(shape, size=signal.shape, random_state=seed)
