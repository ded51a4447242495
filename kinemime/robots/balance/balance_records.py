"""The balance controller's state, in metres, radians and seconds.

Points on the floor are complex numbers, x + iy, so that multiplying by a unit number rotates them. They are in the
odometry frame, which has the world's axes. Three-vectors have the same axes, and positions among them are from the base
link.

CoM is the centre of mass, and CoP the centre of pressure. The CMP (centroidal moment pivot) is the point on the floor
from which the ground reaction force aims at the CoM. The capture point is where the CMP must be for the CoM to come to
rest.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Record, Records
from kinemime.motion.channels import CHANNELS
from kinemime.robots.balance.dec import DecModule

MAX_LEG_JOINTS = 8
# The sway predictor's inputs: the commands in each third of the delay, the CoM's velocity, and a constant on each axis.
PREDICTOR_INPUTS = 6
# The phases of a step. SHIFTING moves the weight onto the stance foot.
STANDING, SHIFTING, SWINGING = range(3)


class Foot(Record):
    body: int
    joint_count: int
    bodies: Annotated[Indices, MAX_LEG_JOINTS]  # the leg's, from the hip down
    sole_offset: Annotated[Array, 3]  # the sole's frame in the foot's body
    sole_wxyz: Annotated[Array, 4]
    half_length: float
    half_width: float
    ankle: Annotated[Array, 3]  # from the sole's centre
    max_lever: float  # the furthest ahead of the ankle that it can bear the whole weight
    hip: Annotated[Array, 3]  # from the middle of the hips
    thigh_length: float
    shin_length: float
    knee: int  # its body
    knee_rest: float
    # Sensed.
    position: Annotated[Array, 3]  # of the sole's centre
    wxyz: Annotated[Array, 4]
    velocity: Annotated[Array, 6]  # angular, and its centre's over the floor
    xy: complex
    yaw: float  # not wrapped
    facing: complex  # the unit vector at that yaw
    # Commanded.
    in_contact: bool
    load_share: float  # of the weight
    cop: complex  # in the sole's frame
    acceleration: Annotated[Array, 6]


class Stance(Record):
    """The body above the feet."""

    period: float
    pelvis: int  # its body
    pelvis_offset: Annotated[Array, 3]  # its frame in that body
    pelvis_wxyz: Annotated[Array, 4]
    leg_length: float
    is_delayed: bool  # if so, odometry rests on where the feet were, and does not integrate velocity
    # Sensed.
    origin: complex  # the base link
    velocity: Annotated[Array, 3]  # the base link's
    acceleration: complex
    hips: Annotated[Array, 3]  # their middle
    com: complex
    com_velocity: complex
    com_height: float
    omega: float  # 1/s: the natural frequency of an inverted pendulum of that height
    middle: complex  # between the feet
    yaw: float  # of the feet together
    facing: complex
    floor: float  # its height under the CoM, from the base link
    slope: complex  # its gradient
    support_tilt_rate: complex  # how fast the floor's normal leans
    support_acceleration: Annotated[Array, 3]
    external_acceleration: Annotated[Array, 3]  # the same, but zero while the robot's own steps would pass for it
    # Estimated.
    capture_point: complex  # with both offsets
    contact_offset: complex  # due to a steady external force, such as a load
    raw_contact_offset: complex  # the same as it is sensed, before the estimators
    momentum_offset: complex  # due to angular momentum that has yet to be stopped
    allows_hip_strategy: bool
    delayed_com_velocity: complex
    # Commanded.
    desired_cmp: complex
    cmp: complex  # what the feet could give of that
    cop_offset: complex  # from the CMP
    mean_cop_offset: complex  # in the long run, this is a load that the hips and waist hold up
    is_slipping: bool  # whether the force takes more friction than is assumed


class LegReference(Record):
    """What the Target asks of the legs."""

    height: float  # of the hips over the soles
    left_share: float  # of the weight
    width: float  # between the feet
    xy: complex
    origin: complex  # the Target's, in the odometry frame
    velocity: complex
    yaw: float
    yaw_bias: float  # which way round the performer last turned
    is_lifted: Annotated[Indices, 2]  # 0 or 1, since numba has no nested arrays of bool
    lift: Annotated[Array, 2]  # how high the performer holds each foot
    request_age: Annotated[Array, 2]  # how long ago each foot was asked to step; negative if it was not
    since_request: float  # how long ago either foot was
    step_interval: float  # between the last two requests
    is_walking: bool  # whether it keeps stepping at any pace
    is_hurrying: bool  # whether a performer's walk is too brisk, or too far ahead, to keep in step with
    is_self_paced: bool  # whether the gait oscillator sets that pace
    features: Annotated[Array, len(CHANNELS)]
    feature_rates: Annotated[Array, len(CHANNELS)]
    presence: Annotated[Array, len(CHANNELS)]


class Gait(Record):
    may_step: bool
    phase: int
    side: int  # of the foot that swings, or is about to
    time: float  # in this phase
    duration: float
    time_outside: float  # how long the capture point has been outside the support polygon, in units of 1/omega
    is_recovering: bool  # whether this step is to prevent a fall
    steps: int
    stride: complex  # forward and to the left, for each step
    swing_time: float  # in units of 1/omega
    width: float
    turn: float  # the landing foot's yaw from the stance foot's
    lift: float
    shift_start: complex  # the capture point as the shift began
    landing: complex
    seconds_to_land: float
    oscillator_shift: complex  # how far the gait oscillator has moved the reference
    # For the ankle modules: the capture point's path, and the CMP that would keep it there.
    reference: complex
    feedforward_cmp: complex


class GaitOscillator(Record):
    neurons: Annotated[Array, 2]  # low-pass filters of the sideways acceleration, in g
    output: float  # their weighted sum
    starter: Annotated[Array, 2]  # the two-neuron oscillator that starts the sway
    is_gate_open: bool
    is_starting: bool
    muted_seconds: float  # for how much longer the neurons get no input


class Pelvis(Record):
    # Roll, pitch, yaw, and height over the floor.
    reference: Annotated[Array, 4]
    reference_rate: Annotated[Array, 4]
    # Angular in the world, and upward: what the modules ask for, and what they last got.
    desired_acceleration: Annotated[Array, 4]
    last_acceleration: Annotated[Array, 4]
    posture_scale: float  # how much of the performer's squat, tilt and twist is followed, from 0 to 1
    lean_scale: float  # likewise for the trunk's lean, as far as the waist and hips can carry it
    is_scaled_back: bool
    error: float  # the angle between the pelvis and its reference


class SwaySample(Record):
    """One period in the ring buffer that the sway predictor works from."""

    com_velocity: complex
    capture_point: complex
    cmp: complex  # what was commanded in this period, which is known at once
    # The forecast of this period's capture point, and what it was made from.
    forecast: complex
    origin: complex
    inputs: Annotated[NDArray[np.complex128], PREDICTOR_INPUTS]


class SwayPredictor(Record):
    kind: int  # an index into PREDICTORS
    weights: Annotated[Array, PREDICTOR_INPUTS]
    covariance: Annotated[Array, PREDICTOR_INPUTS, PREDICTOR_INPUTS]
    gain: Annotated[Array, PREDICTOR_INPUTS]
    smith_decay: float
    smith_model: complex


class WholeBodyProblem(Record):
    """Affine functions of the base's acceleration have seven terms: six coefficients, and then the constant."""

    normal: Annotated[Array, MAX_LEG_JOINTS, MAX_LEG_JOINTS]  # the normal equations of one leg
    jacobian: Annotated[Array, MAX_LEG_JOINTS, 6]  # its foot's, transposed
    leg_accelerations: Annotated[Array, 2, 7, MAX_LEG_JOINTS]  # affine, for each leg
    wrench: Annotated[Array, 7, 6]  # the ground reaction, affine
    constraints: Annotated[Array, 6, 7]  # six linear equations, each with its right-hand side
    eliminated: Annotated[Array, 6, 7]


class Balance(Record):
    """All of it in one record, since each array that a kernel is given costs time."""

    tick: int  # periods since the start
    has_started: bool
    status: int
    stance: Stance
    feet: Annotated[Records[Foot], 2]
    # Under a delay, the two above follow the observer's estimate, and these two the delayed readings.
    delayed_stance: Stance
    delayed_feet: Annotated[Records[Foot], 2]
    legs: LegReference
    gait: Gait
    oscillator: GaitOscillator
    pelvis: Pelvis
    predictor: SwayPredictor
    ankles: Annotated[Records[DecModule], 2]  # pitch and roll
    hips: Annotated[Records[DecModule], 4]  # roll, pitch, yaw, and the knees' for height
    problem: WholeBodyProblem
