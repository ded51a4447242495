"""The IK solver's whole state, as one record of fixed capacity, and the arrays that it reads and fills.

Units are metres, radians and seconds. Vectors are in the chain frame (see `robot/chain_records.py`) unless a comment
names another.
"""

from typing import Annotated, NamedTuple

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Record, Records
from kinemime.robots.robot.chain_records import MAX_BODIES, BodyPoint, KinematicChain, QuaternionField, VectorField

MAX_CONSTRAINTS = 192
MAX_SEEDS = 512
MAX_AIM_JOINTS = 6
HAND_CONTACT_COUNT = 5  # hand on hand, each hand on the head, and each hand on the hips
ROOT_SIZE = 7  # a position, and a `wxyz` of any length
FIRST_LEG = 2  # the limbs are left arm, right arm, left leg and right leg

# A stance is a row in the world frame. It holds the hips' position from `HIPS`, and from each of `FEET` the position
# of a sole's middle, followed by the four columns below.
HIPS = 0
FEET = (3, 10)
STANCE_SIZE = 17
YAW = 3
ROLL = 4
PITCH = 5
PLANTED = 6  # from 0 in the air to 1 on the floor


class QuadraticProgram(Record):
    """Minimize x·H·x / 2 - rhs·x for the step x, with `min_step` <= x <= `max_step` and normal·x >= bound in each row.

    L is the Cholesky factor of H, and a vector is whitened by multiplying it with L⁻¹.
    """

    row_count: int
    # The Jacobian of the task that is being added.
    column_count: int
    column_variable: Annotated[Indices, MAX_BODIES]
    columns: Annotated[Array, MAX_BODIES, 3]
    # By variable.
    first_nonzero: Annotated[Indices, MAX_BODIES]  # in each row of H
    rhs: Annotated[Array, MAX_BODIES]
    min_step: Annotated[Array, MAX_BODIES]
    max_step: Annotated[Array, MAX_BODIES]
    step: Annotated[Array, MAX_BODIES]
    whitened_rhs: Annotated[Array, MAX_BODIES]
    bounds_with_rows: Annotated[Indices, MAX_BODIES]  # bit flags: which of the step's bounds have become rows
    # By row.
    bound: Annotated[Array, MAX_CONSTRAINTS]
    compliance: Annotated[Array, MAX_CONSTRAINTS]  # how far a row yields to a unit of its Lagrange multiplier
    status: Annotated[Indices, MAX_CONSTRAINTS]
    span: Annotated[Indices, MAX_CONSTRAINTS, 2]  # where a whitened normal is not zero
    free_violation: Annotated[Array, MAX_CONSTRAINTS]  # that of the unconstrained step
    # By place in the active set.
    active: Annotated[Indices, MAX_CONSTRAINTS]
    multipliers: Annotated[Array, MAX_CONSTRAINTS]
    # The matrices come last, since a small robot leaves most of their pages untouched.
    hessian: Annotated[Array, MAX_BODIES, MAX_BODIES]
    normal: Annotated[Array, MAX_CONSTRAINTS, MAX_BODIES]
    whitened_normal: Annotated[Array, MAX_CONSTRAINTS, MAX_BODIES]
    schur_factor: Annotated[Array, MAX_CONSTRAINTS, MAX_CONSTRAINTS]  # Cholesky, of the active rows' Schur complement


class Variable(Record):
    """A free joint, or one of the six virtual joints of a floating pelvis. Children come first, so H stays banded."""

    lower: float
    upper: float
    max_speed: float
    rest: float
    base_posture_weight: float
    channel: int  # as this channel's presence fades, the posture task takes the joint to rest; -1 for always
    finger_gain: float  # a finger's goal is `finger_offset + finger_gain * its channel`
    finger_offset: float
    # For this frame.
    previous: float
    rate: float
    posture_goal: float
    posture_weight: float
    frame_lower: float  # the range that the position and speed limits leave
    frame_upper: float
    in_collision: int  # whether it lies between parts that overlap
    # Its angle in the IK branch that the arm is switching to, and how far from that it was at the start.
    branch_angle: float
    branch_offset: float


class LimbState(Record):
    """An arm or a leg: its geometry, this frame's goals, and its switch of IK branch. See `anatomy.Limb`."""

    is_present: int
    reference_body: int  # the torso or the pelvis, in whose frame it is aimed
    first_body: int
    hinge_body: int
    hinge_sign: float
    end_joint_count: int
    root: BodyPoint
    middle: BodyPoint
    end: BodyPoint
    tip: BodyPoint
    # The bodies whose axes make the shoulder's and the wrist's ball joints.
    ball_count: Annotated[Indices, 2]
    balls: Annotated[Indices, 2, 3]
    # The hand's directions at zero: towards the fingers, and towards the thumb.
    along: VectorField
    thumb: VectorField
    lengths: Annotated[Array, 2]
    hip: VectorField  # at zero
    sole: VectorField  # from the ankle
    sole_size: VectorField
    # This frame's goals in the reference body's frame, and their weights.
    goal_upper: VectorField
    goal_fore: VectorField
    goal_hinge: VectorField
    goal_along: VectorField
    goal_thumb: VectorField
    goal_sole: VectorField
    goal_foot: QuaternionField
    upper_weight: float
    fore_weight: float
    hinge_weight: float
    along_weight: float
    thumb_weight: float
    planted: float
    # The variables of the shoulder and the elbow, which aim the limb.
    aim_count: int
    aim_variables: Annotated[Indices, MAX_AIM_JOINTS]
    # Near the shoulder's singularity, its first joint is biased to an angle.
    first_axis: VectorField
    range_middle: VectorField  # the direction in the middle of an arm's range, perpendicular to that axis
    range_middle_angle: float  # the first joint's angle there
    bias_angle: float
    bias_weight: float
    switch_seconds_left: float
    switch_seconds: float
    # Poses of the aiming joints from which to search for other branches, and the directions that they give.
    seed_angles: Annotated[Array, MAX_SEEDS, MAX_AIM_JOINTS]
    seed_directions: Annotated[Array, MAX_SEEDS, 6]


class Solver(Record):
    has_started: int
    time: float
    input_checksum: float  # of the last frame's features
    still_seconds: float
    is_projecting: int  # whether it only projects given angles onto the constraints
    step_tolerance: float  # after a step so small, the linear model needs no check
    initial_penetration: float  # what is left of the overlap that the robot was started in
    variable_count: int
    joint_count: int
    is_floating: int
    has_legs: int
    leaves_floor_to_take: int  # whether `contact_optimization` places it on the floor, so that no frame's IK need
    foot_weight: float  # of a foot's orientation, in that case
    leg_length: float
    arm_length: float
    torso: int
    head: int
    base: BodyPoint  # the URDF's base link
    base_rotation: QuaternionField
    # The chain frame in the world.
    chain_position: VectorField
    chain_rotation: QuaternionField
    rest_chain_position: VectorField
    goal_torso: QuaternionField
    goal_head: QuaternionField  # in the torso's frame
    torso_weight: float
    head_weight: float
    # For each hand contact: how much it is wanted, from 0 to 1, and its nearest pair of hulls.
    contact_level: Annotated[Array, HAND_CONTACT_COUNT]
    contact_distance: Annotated[Array, HAND_CONTACT_COUNT]
    contact_pair: Annotated[Indices, HAND_CONTACT_COUNT]
    stance: Annotated[Array, STANCE_SIZE]
    joint_body: Annotated[Indices, MAX_BODIES]
    saved_angles: Annotated[Array, MAX_BODIES]  # an arm's, during the search for another branch
    variables: Annotated[Records[Variable], MAX_BODIES]
    limbs: Annotated[Records[LimbState], 4]
    qp: QuadraticProgram
    chain: KinematicChain


class Frames(NamedTuple):
    """The solver's inputs and outputs, with a row for each frame."""

    time: Array
    values: Array  # (frames, channels), the features
    presence: Array  # (frames, channels)
    corridors: Array  # (frames, sides, 3, 2): the limits of each shoulder's joints, or no rows to keep their own
    # (frames, ROOT_SIZE): the chain frame in the world. They are filled, or read by a projection,
    # only where the solver `leaves_floor_to_take`.
    roots: Array
    angles: Array  # (frames, variables), filled. A projection first reads the angles to project from here.
    # (frames, 7 + 2 * joints), filled: the root's position and `wxyz`, the joints' positions, and their velocities.
    out: Array
