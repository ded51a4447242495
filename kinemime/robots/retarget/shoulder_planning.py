"""Choosing a shoulder's IK branch for a whole take.

Given the angle of a shoulder's first joint, the other two follow from the arm's goal. So the Viterbi algorithm over
that one angle finds the path that best trades the arm's error against its joints' speed. The path changes branch where
the arm passes its singularity, and lets it wait at a limit where a change there and back would cost more.
"""

import math
from typing import Annotated

import numpy as np

from kinemime.common.geometry import Array, Vector, add, clamp, cross, dot, put_vector, scaled, unwrap_angle, vector
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Record, Records
from kinemime.motion.channels import ARM
from kinemime.motion.segment_rotations import arm_directions
from kinemime.robots.retarget.hinge_axes import elbow_axis

_STATES = 24
POSTURE_WEIGHT = 0.002  # the cost of a squared radian from rest: it picks among poses that aim equally well
_TWIST_WEIGHT = (0.04, 0.6)  # with the elbow straight, and bent
_MAX_STRIDE = 4  # states a frame
_LONGEST_STEP = 2.0  # radians. A longer one is a joint that gives up one end of its range for the other.
_FIRST_FRAME_SECONDS = 0.1


class Shoulder(Record):
    """Two or three joints, from the torso out. Directions are in the torso's frame, with the joints at zero."""

    joint_count: int
    axes: Annotated[Array, 3, 3]
    lower: Annotated[Array, 3]
    upper: Annotated[Array, 3]
    rest: Annotated[Array, 3]
    speed_cost: Annotated[Array, 3]  # of a squared radian a second, where a squared radian of error costs 1
    upper_arm: Annotated[Array, 3]
    elbow_axis: Annotated[Array, 3]


@kernel
def plan_shoulder(holder: Records[Shoulder], side: int, time: Array, values: Array, presence: Array) -> Array:
    """The (frames, 3) radians of the joints. The first moves in steps of its range over `_STATES`."""
    shoulder = holder[0]
    angles = np.empty((len(time), _STATES, 3), np.float32)
    came_from = np.zeros((len(time), _STATES), np.int8)
    costs = np.zeros((2, _STATES))  # this frame's and the last one's, in turn
    firsts = np.empty((_STATES, 3))  # each state's angle, with its cosine and sine
    for state in range(_STATES):
        first = shoulder.lower[0] + (shoulder.upper[0] - shoulder.lower[0]) * state / (_STATES - 1)
        put_vector(firsts[state], (first, math.cos(first), math.sin(first)))
    for frame in range(len(time)):
        seconds = time[frame] - time[frame - 1] if frame else _FIRST_FRAME_SECONDS
        seen = presence[frame, ARM[side]]
        upper_arm = arm_directions(values[frame], side)[0]
        hinge, straightness = elbow_axis(values[frame], side)
        twist_weight = _TWIST_WEIGHT[1] + straightness * (_TWIST_WEIGHT[0] - _TWIST_WEIGHT[1])
        for state in range(_STATES):
            first, cosine, sine = vector(firsts[state])
            axis = vector(shoulder.axes[0])
            goal = _turned(upper_arm, axis, cosine, -sine)
            second, third, swing_error, twist_error = _aim(shoulder, goal, _turned(hinge, axis, cosine, -sine))
            angles[frame, state, 0] = first
            angles[frame, state, 1] = shoulder.rest[1] + seen * (second - shoulder.rest[1])
            angles[frame, state, 2] = shoulder.rest[2] + seen * (third - shoulder.rest[2])
            cost = seen * (swing_error + twist_weight * twist_error)
            for joint in range(3):
                cost += (POSTURE_WEIGHT + 1 - seen) * (angles[frame, state, joint] - shoulder.rest[joint]) ** 2
            least = math.inf if frame else 0.0
            for last in range(max(state - _MAX_STRIDE, 0), min(state + _MAX_STRIDE + 1, _STATES) if frame else 0):
                total = costs[1 - frame % 2, last]
                for joint in range(3):
                    step = min(abs(angles[frame, state, joint] - angles[frame - 1, last, joint]), _LONGEST_STEP)
                    total += shoulder.speed_cost[joint] * step * step / seconds
                if total < least:
                    least = total
                    came_from[frame, state] = last
            costs[frame % 2, state] = least + cost * seconds

    final = costs[(len(time) - 1) % 2]
    state = 0
    for other in range(_STATES):
        state = other if final[other] < final[state] else state
    path = np.empty((len(time), 3))
    for frame in range(len(time) - 1, -1, -1):
        for joint in range(3):
            path[frame, joint] = angles[frame, state, joint]
        state = came_from[frame, state]
    return path


@inner
def _aim(shoulder: Shoulder, upper_arm: Vector, hinge: Vector) -> tuple[float, float, float, float]:
    """The second and third joints' angles for goals in the first one's frame, and the squared errors that remain."""
    axis = vector(shoulder.axes[1])
    second = _turn_between(shoulder, 1, vector(shoulder.upper_arm), upper_arm)
    limited_second = clamp(second, shoulder.lower[1], shoulder.upper[1])
    cosine = math.cos(limited_second)
    sine = math.sin(limited_second)
    swing_error = 2 * (1 - dot(_turned(upper_arm, axis, cosine, -sine), vector(shoulder.upper_arm)))
    if shoulder.joint_count < 3:
        return limited_second, 0.0, swing_error, 0.0
    third = _turn_between(shoulder, 2, vector(shoulder.elbow_axis), _turned(hinge, axis, cosine, -sine))
    limited_third = clamp(third, shoulder.lower[2], shoulder.upper[2])
    return limited_second, limited_third, swing_error, (third - limited_third) ** 2


@inner
def _turn_between(shoulder: Shoulder, joint: int, start: Vector, goal: Vector) -> float:
    """The joint's angle that brings `start` nearest to `goal`, within half a turn of the middle of its range."""
    axis = vector(shoulder.axes[joint])
    angle = math.atan2(dot(cross(start, goal), axis), dot(start, goal) - dot(start, axis) * dot(goal, axis))
    return unwrap_angle(angle, (shoulder.lower[joint] + shoulder.upper[joint]) / 2)


@inner
def _turned(v: Vector, axis: Vector, cosine: float, sine: float) -> Vector:
    """Rodrigues' formula."""
    return add(add(scaled(v, cosine), scaled(cross(axis, v), sine)), scaled(axis, dot(axis, v) * (1 - cosine)))
