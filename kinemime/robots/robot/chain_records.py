"""A robot's kinematic chain and convex hulls, as the records that kernels take.

The records have a fixed capacity, so one compiled signature serves every robot. Pages that a small robot leaves
untouched cost no memory.

Everything is in metres and radians, in the *chain frame*: the frame of body 0, which is where the pelvis is asked to
be. With all joints at zero every body has that frame's axes (x forward, y left, z up), so a point on a body is an
offset from the body's joint in that pose.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Record, Records

MAX_BODIES = 160
MAX_HULLS = 1024
MAX_PAIRS = 65536
MAX_HULL_POINTS = 96

VectorField = Annotated[Array, 3]
QuaternionField = Annotated[Array, 4]  # wxyz


class Body(Record):
    """A rigid body, and the joint that joins it to its parent."""

    parent: int
    offset: VectorField  # from the parent's joint
    axis: VectorField
    is_prismatic: int
    variable: int  # the joint is at `multiplier * angles[variable] + mimic_offset`
    multiplier: float
    mimic_offset: float
    # The results of forward kinematics.
    position: VectorField
    rotation: QuaternionField
    current_axis: VectorField


class BodyPoint(Record):
    """A point that is fixed on a body."""

    body: int
    offset: VectorField  # from the body's joint


class Hull(Record):
    """The convex hull of some points on a body, inflated by a radius."""

    body: int
    point_count: int
    radius: float
    centre: VectorField  # from the body's joint
    bounding_radius: float  # of the points about the centre
    hand: int  # the arm whose wrist turns it, or -1
    # The pose at the last `update_travel`.
    last_centre: VectorField
    last_rotation: QuaternionField


class HullPair(Record):
    """Two hulls that are kept apart."""

    clearance: float  # the least distance allowed
    influence_distance: float  # within which the repulsive field acts
    activation_margin: float  # its constraints are added this far outside the field, so that no small step skips them
    contact: int  # the hand contact that draws the hulls together, or -1
    normal: VectorField  # from the second hull to the first
    witness: VectorField  # the point of the first hull that is nearest the second


class KinematicChain(Record):
    """A tree of bodies, parents first, with their hulls."""

    body_count: int
    hull_count: int
    pair_count: int
    angles: Annotated[Array, MAX_BODIES]  # by variable
    bodies: Annotated[Records[Body], MAX_BODIES]
    simplex: Annotated[Array, 4, 7]  # GJK's, by vertex: Minkowski difference, point on the first hull, and weight
    hulls: Annotated[Records[Hull], MAX_HULLS]
    travel: Annotated[Array, MAX_HULLS]  # the most that any point of a hull moved before the last `update_travel`
    points: Annotated[NDArray[np.float32], MAX_HULLS, 3, MAX_HULL_POINTS]  # from the hull's centre
    pair_hulls: Annotated[NDArray[np.uint16], MAX_PAIRS, 2]
    slack: Annotated[Array, MAX_PAIRS]  # how much nearer a pair can come before it must be measured again
    cutoffs: Annotated[Array, MAX_PAIRS]  # the distance at which it was last asked to be
    near_pairs: Annotated[Indices, MAX_PAIRS]  # the result of `find_near_pairs`
    pairs: Annotated[Records[HullPair], MAX_PAIRS]
