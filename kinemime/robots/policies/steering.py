"""Steers a policy after a live performer's place and heading, through the velocities that it is given.

Most policies are not told where they are or which way they face, so each slip would stay with them for good.
"""

import cmath
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.policies.reference import Reference

_PLACE_GAIN = 1.0  # 1/s
_LONGEST_LAG = 0.35  # m: what the robot falls further behind on is given up
_PLACE_DEAD_BAND = 0.05  # m
_HEADING_GAIN = 1.5  # 1/s
_TOP_TURN = 0.8  # rad/s
_HEADING_DEAD_BAND = 0.1  # rad


class Steering:
    def __init__(self) -> None:
        self._given_up = 0j

    def steered(self, reference: Reference, step: int, position: Array, rotation: Array) -> Reference:
        """`position` and `rotation` are those of the robot's anchor, in the world."""
        anchor = reference.anchor
        turn = anchor.rotation[step] @ rotation.T
        heading_error = cmath.phase(complex(turn[0, 0] + turn[1, 1], turn[1, 0] - turn[0, 1]))
        lag = complex(*(anchor.position[step] - position)[:2]) - self._given_up
        self._given_up += _beyond(lag, _LONGEST_LAG)
        lag -= _beyond(lag, _LONGEST_LAG)
        # The policy takes the reference's axes for its own, which are off by the heading's error.
        velocity = _PLACE_GAIN * _beyond(lag, _PLACE_DEAD_BAND) * cmath.exp(1j * heading_error)
        rate = min(max(_HEADING_GAIN * _beyond(heading_error, _HEADING_DEAD_BAND).real, -_TOP_TURN), _TOP_TURN)
        steered = replace(
            anchor,
            velocity=anchor.velocity + np.array([velocity.real, velocity.imag, 0.0]),
            angular_velocity=anchor.angular_velocity + np.array([0.0, 0.0, rate]),
        )
        return replace(reference, anchor=steered)


def _beyond(error: complex, band: float) -> complex:
    return error * (1 - band / abs(error)) if abs(error) > band else 0j
