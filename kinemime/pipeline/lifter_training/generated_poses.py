"""Random poses that motion capture has few of: standing at ease, gesturing, sitting, squatting and stooping.

Directions are unit vectors, with x forward, y to the left and z up. Arms are left arms, in the torso's frame.
"""

import math

import numpy as np
from numpy.random import Generator

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion import mannequin
from kinemime.pipeline.tracking.cleaning.bones import BONES, HIP_LINE, SHIN, SHOULDER_LINE, SOLE, SPINE, THIGH

MIRROR = np.array([1.0, -1.0, 1.0])
_SHOULDER = np.array([0.0, mannequin.SHOULDER_OFFSET, 0.0])

# Where wrists go, in metres from between the shoulders: a share, a mean and a standard deviation.
_WRIST_PLACES = (
    (0.14, (0.27, 0.14, -0.24), (0.07, 0.13, 0.11)),  # before the belly
    (0.18, (0.27, 0.20, 0.02), (0.10, 0.16, 0.12)),  # before the chest and face
    (0.10, (0.17, 0.02, -0.12), (0.03, 0.08, 0.10)),  # on the chest
    (0.06, (0.12, 0.10, 0.12), (0.06, 0.05, 0.09)),  # at the head
    (0.13, (0.16, 0.42, 0.15), (0.10, 0.11, 0.14)),  # waving
    (0.08, (0.20, 0.13, -0.43), (0.07, 0.07, 0.04)),  # in the lap
    (0.04, (0.02, 0.21, -0.39), (0.04, 0.02, 0.04)),  # on the hip
    (0.01, (-0.16, 0.08, -0.44), (0.02, 0.05, 0.04)),  # behind the back
    (0.08, (0.55, 0.18, -0.05), (0.08, 0.15, 0.18)),  # reaching forward
    (0.13, (0.05, 0.60, -0.12), (0.18, 0.10, 0.25)),  # out to the side
    (0.05, (0.12, 0.24, 0.50), (0.12, 0.14, 0.10)),  # overhead
)


def hanging_arms(count: int, random: Generator) -> Array:
    """(count, 2, 3) upper arms and forearms."""
    forward = random.normal(-6, 7, count)
    outward = random.normal(10, 5, count)
    bend = np.abs(random.normal(15, 11, count))
    return np.stack([_limb(forward, outward), _limb(forward + bend, outward + random.normal(-3, 6, count))], axis=1)


def bent_arms(count: int, random: Generator) -> Array:
    """(count, 2, 3) upper arms that stay near the sides, and raised forearms, as in talking or holding something."""
    upper = _limb(random.normal(-4, 15, count), 6 + np.abs(random.normal(5, 14, count)))
    inward = np.radians(random.normal(22, 27, count).clip(-60, 62))
    ahead = np.column_stack([np.cos(inward), -np.sin(inward), np.zeros(count)])
    bend = np.radians(random.uniform(35, 145, (count, 1)))
    return np.stack(
        [upper, np.cos(bend) * upper + np.sin(bend) * unit_rows(np.cross(np.cross(upper, ahead), upper))], 1
    )


def swung_arms(count: int, random: Generator) -> Array:
    """(count, 2, 3) upper arms and forearms that are nearly straight, and point anywhere that a shoulder allows."""
    raised = np.radians(np.abs(random.normal(35, 45, count)).clip(8, 175))
    forward = np.radians(random.normal(10, 50, count).clip(-80, 110))
    forward = np.maximum(forward, raised - math.radians(130))  # an arm cannot go far up behind the back
    upper = np.column_stack([np.sin(raised) * np.sin(forward), np.sin(raised) * np.cos(forward), -np.cos(raised)])
    towards = unit_rows(np.cross(np.cross(upper, random.normal((1, -0.2, 0.2), 0.45, (count, 3))), upper))
    bend = np.radians(np.abs(random.normal(12, 25, (count, 1))))
    return np.stack([upper, np.cos(bend) * upper + np.sin(bend) * towards], axis=1)


def reaching_arms(count: int, random: Generator) -> Array:
    """(count, 2, 3) upper arms and forearms that reach a random place, with the elbow low and outside the trunk."""
    shares, means, deviations = map(np.array, zip(*_WRIST_PLACES, strict=True))
    places = random.choice(len(shares), 3 * count, p=shares)
    wrist = random.normal(means[places], deviations[places]) - _SHOULDER
    upper = mannequin.UPPER_ARM
    fore = mannequin.FOREARM
    reach = np.linalg.norm(wrist, axis=1, keepdims=True).clip(0.16, upper + fore - 0.001)
    line = unit_rows(wrist)
    elbow_towards = random.normal((-0.3, 0.55, -1.0), (0.25, 0.35, 0.3), wrist.shape)
    aside = unit_rows(np.cross(np.cross(line, elbow_towards), line))
    along = (reach**2 + upper**2 - fore**2) / (2 * reach)
    elbow = along * line + np.sqrt(upper**2 - along**2) * aside
    wrist = reach * line
    points = np.stack([elbow, (elbow + wrist) / 2, wrist]) + _SHOULDER
    in_trunk = (np.linalg.norm(points[..., :2] / (0.14, 0.19), axis=2) < 1) & (points[..., 2] < 0)
    arms = unit_rows(np.stack([elbow, wrist - elbow], axis=1))
    return arms[~in_trunk.any(axis=0)][:count]


def stances(takes: int, frames: int, random: Generator) -> Array:
    """(takes, frames, bones, 3) directions of the trunk, legs and soles. Each take stays with one kind of stance."""

    def drawn(mean: float, between_takes: float, within: float) -> Array:
        restless = random.uniform(0.2, 1.6, (takes, 1))
        return random.normal(mean, between_takes, (takes, 1)) + restless * random.normal(0, within, (takes, frames))

    kind = random.choice(5, (takes, 1), p=(0.46, 0.15, 0.2, 0.09, 0.1))
    squats, sits, stoops, steps = (kind == index for index in range(1, 5))
    # How far into the stance each frame is. Some takes hold it throughout.
    is_held = random.random((takes, 1)) < np.where(sits, 0.6, 0.25)
    depth = np.where(is_held, drawn(0.95, 0.1, 0.03), random.uniform(-0.5, 1.3, (takes, frames))).clip(0, 1)

    knee = drawn(4, 4, 2) + depth * (squats * drawn(90, 22, 6) + sits * drawn(88, 8, 2) + stoops * drawn(10, 8, 3))
    knee = knee.clip(-4, 145)
    lean = drawn(0, 2.5, 2) + squats * knee * drawn(0.4, 0.13, 0.04)
    lean += stoops * depth * random.uniform(12, 80, (takes, 1))
    lean += sits * (depth * drawn(5, 10, 7) + np.sin(np.pi * depth**1.3) * drawn(30, 8, 5))
    shin = _balanced_shin(knee, lean, drawn(0.04, 0.015, 0.012))
    shin += sits * depth**4 * (knee - drawn(82, 7, 1) - shin)

    directions = np.zeros((takes, frames, BONES, 3))
    sway = drawn(0, 1, 1.5)
    spread = np.abs(drawn(1, 4, 0.5)) + np.where(random.random((takes, 1)) < 0.1, drawn(10, 5, 2), 0)
    knees_out = drawn(0.12, 0.1, 0.02) * knee
    lifted = random.integers(2, size=(takes, 1))
    for side, sign in enumerate((1, -1)):
        lift = steps * depth * (lifted == side)
        thigh = knee - shin + drawn(0, 2, 1.5) + lift * drawn(30, 25, 20)
        bend = knee + np.abs(drawn(0, 3, 3)) + lift * np.abs(drawn(35, 30, 20))
        outward = spread + sign * sway + lift * np.abs(drawn(0, 20, 10))
        directions[:, :, THIGH[side]] = _limb(thigh, sign * (outward + knees_out))
        directions[:, :, SHIN[side]] = _limb(thigh - bend, sign * (outward - knees_out / 3))
        directions[:, :, SOLE[side]] = _limb(68 - lift * bend / 2, sign * drawn(9, 7, 2))
    tilt = drawn(0, 1.5, 2.5) + steps * depth * drawn(0, 10, 6)
    directions[:, :, SPINE] = -_limb(-lean, tilt)
    twist = np.radians(drawn(0, 3, 6))
    across = np.stack([np.sin(twist), np.cos(twist), np.radians(tilt + drawn(0, 1.5, 1.5))], axis=2)
    directions[:, :, SHOULDER_LINE] = unit_rows(across)
    directions[:, :, HIP_LINE] = unit_rows(across * (0.3, 1, 0.3))
    return directions


def _balanced_shin(knee: Array, lean: Array, ahead: Array) -> Array:
    """The shin's forward tilt in degrees that puts the centre of mass `ahead` metres before the ankles."""
    shin = knee / 2
    for _ in range(6):
        sines = np.sin(np.radians([shin, knee - shin, lean]))
        shin = shin - np.degrees(0.4 * sines[0] - 0.34 * sines[1] + 0.22 * sines[2] - ahead) / 0.7
    return shin.clip(-15, 48)


def _limb(forward_degrees: Array, left_degrees: Array) -> Array:
    """A direction that is swung from straight down."""
    forward = np.radians(forward_degrees)
    left = np.radians(left_degrees)
    return np.stack([np.sin(forward) * np.cos(left), np.sin(left), -np.cos(forward) * np.cos(left)], axis=-1)
