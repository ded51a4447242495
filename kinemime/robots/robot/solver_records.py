"""The solver's whole state, as one NumPy record of fixed capacity.

A kernel passes a record as one pointer, with no reference counting, and one compiled signature serves every robot.
Pages that a small robot leaves untouched cost no memory.

Everything is in the *stage frame*: where the pelvis is asked to be. With all joints at zero, every body has the stage's
axes (x forward, y left, z up), so a body's points are offsets from its joint in that pose.
"""

from typing import Any

import numpy as np

from kinemime.common.geometry import (
    clamp_nan_to_low,
)
from kinemime.common.jit import inner

Record = Any

MAX_BODIES, MAX_HULLS, MAX_PAIRS, MAX_ROWS, MAX_SEEDS, MAX_AIMING = 160, 1024, 65536, 192, 512, 6
MAX_HULL_POINTS = 96
_VECTOR = (float, 3)
_QUATERNION = (float, 4)


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# A rigid body and the joint above it. Parents come first; body 0 is the stage.
BODY = _record(
    parent=np.int64,
    offset=_VECTOR,  # from the parent's joint
    axis=_VECTOR,
    slides=np.int64,
    variable=np.int64,  # the joint is at `multiplier * angles[variable] + shift`
    multiplier=float,
    shift=float,
    position=_VECTOR,
    rotation=_QUATERNION,
    turned_axis=_VECTOR,
)
POINT = _record(body=np.int64, offset=_VECTOR)
# The convex hull of some points, grown by a radius.
HULL = _record(
    body=np.int64,
    count=np.int64,
    radius=float,
    centre=_VECTOR,
    reach=float,  # of the points from the centre
    hand=np.int64,  # the arm whose wrist turns it, or -1
    last_centre=_VECTOR,
    last_rotation=_QUATERNION,
)
PAIR = _record(
    clearance=float,  # the least gap allowed
    field=float,  # the gap within which they repel
    watch=float,  # it gets its rows this far outside its field, so that a small step cannot surprise it
    meeting=np.int64,  # the hand contact that draws them together, or -1
    normal=_VECTOR,  # from the second hull to the first
    witness=_VECTOR,  # where they are nearest
)
MECHANISM = _record(
    body_count=np.int64,
    hull_count=np.int64,
    pair_count=np.int64,
    angles=(float, MAX_BODIES),
    bodies=(BODY, MAX_BODIES),
    simplex=(float, (4, 7)),  # each corner's difference, point on the first hull, and weight
    hulls=(HULL, MAX_HULLS),
    travel=(float, MAX_HULLS),  # the most that any point of a hull has moved since the last look
    points=(np.float32, (MAX_HULLS, 3, MAX_HULL_POINTS)),  # from the hull's centre
    pair_hulls=(np.uint16, (MAX_PAIRS, 2)),
    slack=(float, MAX_PAIRS),  # how much nearer a pair can come before it needs another look
    pairs=(PAIR, MAX_PAIRS),
)

# Least squares with inequalities: minimize x·H·x / 2 - pull·x, where normal·x >= floor for each row.
PROBLEM = _record(
    row_count=np.int64,
    column_count=np.int64,
    column_variable=(np.int64, MAX_BODIES),  # the Jacobian of the task being added
    columns=(float, (MAX_BODIES, 3)),
    first=(np.int64, MAX_BODIES),  # where each row of H starts to be other than zero
    pull=(float, MAX_BODIES),
    least=(float, MAX_BODIES),
    most=(float, MAX_BODIES),
    step=(float, MAX_BODIES),
    unbound=(float, MAX_BODIES),
    bound_row=(np.int64, MAX_BODIES),
    floor=(float, MAX_ROWS),
    give=(float, MAX_ROWS),  # how far a row yields to a unit of force
    status=(np.int64, MAX_ROWS),
    span=(np.int64, (MAX_ROWS, 2)),  # where a whitened row is other than zero
    shortfall=(float, MAX_ROWS),
    active=(np.int64, MAX_ROWS),
    force=(float, MAX_ROWS),
    hessian=(float, (MAX_BODIES, MAX_BODIES)),
    normal=(float, (MAX_ROWS, MAX_BODIES)),
    whitened=(float, (MAX_ROWS, MAX_BODIES)),
    coupling=(float, (MAX_ROWS, MAX_ROWS)),
)

# A free joint, or one of the six by which a floating pelvis gives way. Children come first, which keeps H narrow.
VARIABLE = _record(
    lower=float,
    upper=float,
    speed=float,
    rest=float,
    stiffness=float,  # of the spring to its goal, always
    channel=np.int64,  # as this channel's presence fades, a spring takes the joint to rest; -1 for always
    gain=float,  # a finger's goal is `base + gain * its channel`
    base=float,
    previous=float,
    rate=float,
    goal=float,
    spring=float,
    least=float,
    most=float,
    blamed=np.int64,  # whether it lies between parts that overlap
    detour_to=float,
    detour_offset=float,
)
LIMB = _record(
    present=np.int64,
    top=np.int64,  # the body in whose frame it is aimed
    first_body=np.int64,
    hinge_body=np.int64,
    hinge_sign=float,
    end_count=np.int64,
    root=POINT,
    middle=POINT,
    end=POINT,
    tip=POINT,
    ball_count=(np.int64, 2),  # the bodies whose axes make the shoulder and the wrist
    balls=(np.int64, (2, 3)),
    along=_VECTOR,  # the hand's directions at zero
    thumb=_VECTOR,
    lengths=(float, 2),
    hip=_VECTOR,  # at rest
    sole=_VECTOR,  # from the ankle
    sole_size=_VECTOR,
    # This frame's goals in `top`'s frame, and how much each is wanted.
    goal_upper=_VECTOR,
    goal_fore=_VECTOR,
    goal_hinge=_VECTOR,
    goal_along=_VECTOR,
    goal_thumb=_VECTOR,
    goal_sole=_VECTOR,
    goal_foot=_QUATERNION,
    upper_weight=float,
    fore_weight=float,
    hinge_weight=float,
    along_weight=float,
    thumb_weight=float,
    planted=float,
    # Spread poses of shoulder and elbow to search from, and the directions that they give.
    aiming_count=np.int64,
    aiming=(np.int64, MAX_AIMING),
    first_axis=_VECTOR,  # the shoulder's
    ahead=_VECTOR,  # the middle of an arm's range, square to that axis
    ahead_angle=float,  # the first joint's angle there
    lead_angle=float,
    lead_weight=float,
    detour_left=float,
    detour_seconds=float,
    seed_angles=(float, (MAX_SEEDS, MAX_AIMING)),
    seed_directions=(float, (MAX_SEEDS, 6)),
)

# A stance: the hips' place in the world; then, from each of `FEET`, a sole's middle, turn, tilt and how planted it is.
HIPS = 0
FEET = (3, 10)
STANCE_SIZE = 17
YAW, ROLL, PITCH, PLANTED = 3, 4, 5, 6

SOLVER = _record(
    started=np.int64,
    time=float,
    asked=float,  # a checksum of the last frame's features
    still_seconds=float,
    polishing=np.int64,
    small_step=float,  # radians: after a step so small, the linear model is as good as another look
    overlap=float,  # what is left of the one that the robot was started in
    variable_count=np.int64,
    joint_count=np.int64,
    floating=np.int64,
    has_legs=np.int64,
    leg_length=float,
    arm_length=float,
    torso=np.int64,
    head=np.int64,
    base=POINT,
    base_rotation=_QUATERNION,
    stage_position=_VECTOR,
    stage_rotation=_QUATERNION,
    rest_stage=_VECTOR,
    goal_torso=_QUATERNION,
    goal_head=_QUATERNION,
    torso_weight=float,
    head_weight=float,
    meetings=(float, 5),
    meeting_gap=(float, 5),
    meeting_pair=(np.int64, 5),
    stance=(float, STANCE_SIZE),
    joint_body=(np.int64, MAX_BODIES),
    kept=(float, MAX_BODIES),
    variables=(VARIABLE, MAX_BODIES),
    limbs=(LIMB, 4),  # left arm, right arm, left leg, right leg
    problem=PROBLEM,
    mechanism=MECHANISM,
)


@inner
def ramp(value: float, start: float, end: float) -> float:
    """From 0 at `start` to 1 at `end`, with no jump in speed or acceleration."""
    s = clamp_nan_to_low((value - start) / (end - start), 0.0, 1.0)
    return s * s * s * (10 + s * (6 * s - 15))
