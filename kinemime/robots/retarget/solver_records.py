"""The IK solver's whole state."""

from typing import Any

import numpy as np

from kinemime.robots.robot.chain_records import MAX_BODIES, BodyPoint, KinematicChain

Record = Any
MAX_ROWS, MAX_SEEDS, MAX_AIMING = 192, 512, 6
_VECTOR = (float, 3)
_QUATERNION = (float, 4)


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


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
    root=BodyPoint.dtype,
    middle=BodyPoint.dtype,
    end=BodyPoint.dtype,
    tip=BodyPoint.dtype,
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
    base=BodyPoint.dtype,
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
    chain=KinematicChain.dtype,
)
