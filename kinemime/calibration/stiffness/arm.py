"""A person's arm as two rigid links in a plane.

Angles are (samples, 2) radians: the upper arm's from the x axis towards y, and the elbow's, which is 0 when straight.
"""

from dataclasses import dataclass

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

# For the upper arm, and for the forearm with the hand (Dempster, 1955).
_MASS = np.array([0.028, 0.022])  # as a share of the body's
_CENTRE = np.array([0.436, 0.682])  # of mass, as a share of the link's length
_GYRATION = np.array([0.322, 0.468])  # the radius, as a share of the link's length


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
        """The paper's Z1, Z2 and Z3, in kg·m², for an arm of average build."""
        mass = _MASS * self.body_mass
        lengths = np.array([self.upper, self.fore])
        about_joint = mass * lengths**2 * (_CENTRE**2 + _GYRATION**2)
        return np.array(
            [about_joint.sum() + mass[1] * self.upper**2, mass[1] * self.upper * self.fore * _CENTRE[1], about_joint[1]]
        )

    def jacobian(self, angles: Array) -> Array:
        """(samples, 2, 2): the hand's velocity for each joint's rate."""
        upper, fore = _link_normals(angles)
        return np.stack([self.upper * upper + self.fore * fore, self.fore * fore], axis=-1)

    def torque_of(self, angles: Array, force: Array) -> Array:
        """(samples, 2) joint torques in N·m, from a (samples, 2) force on the hand in newtons."""
        return np.einsum("nij,ni->nj", self.jacobian(angles), force)

    def torque_of_weight(self, angles: Array, gravity: Array) -> Array:
        """(samples, 2) joint torques in N·m from the arm's weight, for (samples, 2) in-plane gravity in m/s²."""
        mass = _MASS * self.body_mass
        upper, fore = (np.sum(each * gravity, axis=1) for each in _link_normals(angles))
        elbow = mass[1] * _CENTRE[1] * self.fore * fore
        return np.column_stack([(mass[0] * _CENTRE[0] + mass[1]) * self.upper * upper + elbow, elbow])

    def at_hand(self, angles: Array, joint_stiffness: Array) -> Array:
        """(samples, 2, 2) Cartesian stiffness at the hand in N/m, from the symmetric part of the joint stiffness."""
        inverse = np.linalg.pinv(self.jacobian(angles))
        return inverse.swapaxes(1, 2) @ symmetric(joint_stiffness) @ inverse


def inertial_terms(angles: Array, rates: Array, accelerations: Array) -> Array:
    """The (samples, 2, 3) inverse-dynamics regressor, whose product with `Arm.inertia` is the joint torque."""
    a1, a2 = accelerations.T
    v1, v2 = rates.T
    cosine = np.cos(angles[:, 1])
    sine = np.sin(angles[:, 1])
    shoulder = a1, cosine * (2 * a1 + a2) - sine * v2 * (v2 + 2 * v1), a2
    elbow = np.zeros_like(a1), cosine * a1 + sine * v1**2, a1 + a2
    return np.array([shoulder, elbow]).transpose(2, 0, 1)


def symmetric(matrices: Array) -> Array:
    return (matrices + matrices.swapaxes(-1, -2)) / 2


def stiffness_magnitude(stiffness: Array) -> Array:
    """The geometric mean of each (2, 2) matrix's eigenvalues: the radius of a circle with its ellipse's area."""
    return np.sqrt(np.linalg.eigvalsh(symmetric(stiffness)).clip(0).prod(axis=-1))


def _link_normals(angles: Array) -> tuple[Array, Array]:
    """Each link's direction, rotated by 90°."""
    upper, fore = (np.column_stack([-np.sin(angle), np.cos(angle)]) for angle in np.cumsum(angles, axis=1).T)
    return upper, fore
