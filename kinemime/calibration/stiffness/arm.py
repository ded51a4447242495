"""A person's arm as two rigid links in a plane.

Angles are (samples, 2): the upper arm's from the x axis towards y, and the elbow's on from that, 0 when straight.
"""

from dataclasses import dataclass

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

# Of the upper arm, and of the forearm with the hand (Dempster, 1955): shares of the body's mass, and of the link's
# length to its centre of mass and as its radius of gyration.
_MASS, _CENTRE, _GYRATION = np.array([[0.028, 0.022], [0.436, 0.682], [0.322, 0.468]])


@dataclass(frozen=True)
class Arm:
    upper: float = 0.30  # m
    fore: float = 0.30  # m, from the elbow to where a force acts
    body_mass: float = 70.0  # kg

    def __post_init__(self) -> None:
        if not (0.05 <= self.upper <= 1 and 0.05 <= self.fore <= 1):
            raise InputError(f"An arm's lengths are from 0.05 to 1 m, not {self.upper:g} and {self.fore:g}.")
        if not 5 <= self.body_mass <= 300:
            raise InputError(f"The body mass must be from 5 to 300 kg, not {self.body_mass:g}.")

    @property
    def inertia(self) -> Array:
        """The paper's Z1, Z2 and Z3, in kg·m², for an arm of usual build."""
        mass = _MASS * self.body_mass
        lengths = np.array([self.upper, self.fore])
        own = mass * lengths**2 * (_CENTRE**2 + _GYRATION**2)
        return np.array([own.sum() + mass[1] * self.upper**2, mass[1] * self.upper * self.fore * _CENTRE[1], own[1]])

    def jacobian(self, angles: Array) -> Array:
        """(samples, 2, 2): the hand's velocity for each joint's rate."""
        upper, fore = _across(angles)
        return np.stack([self.upper * upper + self.fore * fore, self.fore * fore], axis=-1)

    def torque_of(self, angles: Array, force: Array) -> Array:
        """What a (samples, 2) force on the hand does at the joints."""
        return np.einsum("nij,ni->nj", self.jacobian(angles), force)

    def torque_of_weight(self, angles: Array, gravity: Array) -> Array:
        """The same for the arm's own weight, with gravity's (samples, 2) part in the plane."""
        mass = _MASS * self.body_mass
        (upper, fore) = (np.sum(each * gravity, axis=1) for each in _across(angles))
        elbow = mass[1] * _CENTRE[1] * self.fore * fore
        return np.column_stack([(mass[0] * _CENTRE[0] + mass[1]) * self.upper * upper + elbow, elbow])

    def at_hand(self, angles: Array, joint_stiffness: Array) -> Array:
        """(samples, 2, 2) in N/m: the spring-like part of the stiffness, as the hand feels it."""
        inverse = np.linalg.pinv(self.jacobian(angles))
        return inverse.swapaxes(1, 2) @ symmetric(joint_stiffness) @ inverse


def inertial_terms(angles: Array, rates: Array, accelerations: Array) -> Array:
    """(samples, 2, 3), whose product with `Arm.inertia` is the torque that the movement takes."""
    (a1, a2) = accelerations.T
    (v1, v2) = rates.T
    cosine = np.cos(angles[:, 1])
    sine = np.sin(angles[:, 1])
    shoulder = a1, cosine * (2 * a1 + a2) - sine * v2 * (v2 + 2 * v1), a2
    elbow = 0 * a1, cosine * a1 + sine * v1**2, a1 + a2
    return np.array([shoulder, elbow]).transpose(2, 0, 1)


def symmetric(matrices: Array) -> Array:
    return (matrices + matrices.swapaxes(-1, -2)) / 2


def size_of(stiffness: Array) -> Array:
    """One number for each matrix: the radius of the circle that is as large as its ellipse."""
    return np.sqrt(np.linalg.eigvalsh(symmetric(stiffness)).clip(0).prod(axis=-1))


def _across(angles: Array) -> tuple[Array, Array]:
    """Each link's direction, turned a quarter on."""
    upper, fore = (np.column_stack([-np.sin(angle), np.cos(angle)]) for angle in np.cumsum(angles, axis=1).T)
    return upper, fore
