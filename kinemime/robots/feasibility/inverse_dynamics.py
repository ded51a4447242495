"""Inverse dynamics of a sampled motion, from each body's change of momentum. It needs no velocities.

A wrench is (moment about the world's origin, force), in N·m and N. A pose is a position and a `wxyz`.
"""

import math

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
    Quaternion,
    Vector,
    add,
    compose,
    cross,
    dot,
    inverse,
    quaternion,
    rotate,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inlined, inner, kernel
from kinemime.common.records import Records
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.dynamics.mechanism import Body, Mechanism
from kinemime.robots.dynamics.rigid_body import child_pose
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.embodiment import joint_positions


def body_poses(mechanism: Mechanism, motion: RobotMotion) -> Array:
    """(frames, bodies, 7) poses in the world."""
    poses = np.empty((len(motion), len(mechanism.bodies), 7))
    poses[:, 0, :3] = motion.root_pos
    poses[:, 0, 3:] = motion.root_wxyz
    angles = joint_positions(mechanism.robot, motion)[:, mechanism.joints]
    _fill_poses(mechanism.bodies, np.ascontiguousarray(angles), poses)
    return poses


def needed_loads(mechanism: Mechanism, time: Array, poses: Array) -> tuple[Array, Array, Array]:
    """The (frames, 6) wrench that the motion needs from outside, the (frames, joints) torques if that acted on the
    base, and the (frames, 3) centre of mass. Each is a mean over the steps before and after its frame.
    """
    wrench = np.empty((len(time), 6))
    torques = np.empty((len(time), len(mechanism.joints)))
    centre = np.empty((len(time), 3))
    momenta, carried = np.zeros((2, len(mechanism.bodies), 6))
    _fill_loads(
        mechanism.bodies, np.ascontiguousarray(time, np.float64), poses, momenta, carried, wrench, torques, centre
    )
    if len(time) > 2:  # an end frame has no acceleration of its own
        wrench[[0, -1]] = wrench[[1, -2]]
        torques[[0, -1]] = torques[[1, -2]]
    return wrench, torques, centre / mechanism.bodies["mass"].sum()


@inlined
def pose_of(poses: Array, frame: int, body: int) -> tuple[Vector, Quaternion]:
    position = poses[frame, body, 0], poses[frame, body, 1], poses[frame, body, 2]
    return position, (poses[frame, body, 3], poses[frame, body, 4], poses[frame, body, 5], poses[frame, body, 6])


@inner
def joint_torque(body: Body, pose: tuple[Vector, Quaternion], moment: Vector, force: Vector) -> float:
    """The part of a wrench that acts along a body's joint."""
    position, orientation = pose
    return dot(
        rotate(orientation, vector(body.axis)), force if body.slides else subtract(moment, cross(position, force))
    )


@kernel
def _fill_poses(bodies: Records[Body], angles: Array, poses: Array) -> None:
    for frame in range(len(poses)):
        for index in range(1, len(bodies)):
            position, orientation = pose_of(poses, frame, bodies[index].parent)
            position, orientation = child_pose(bodies[index], position, orientation, angles[frame, index - 1])
            for axis, value in enumerate(position + orientation):
                poses[frame, index, axis] = value


@kernel
def _fill_loads(
    bodies: Records[Body],
    time: Array,
    poses: Array,
    momenta: Array,
    carried: Array,
    wrench: Array,
    torques: Array,
    first_moment: Array,
) -> None:
    """`momenta` and `carried` are (bodies, 6) scratch: the last step's, and the wrench for each subtree."""
    last = len(time) - 1
    for frame in range(len(time)):
        rate = 2 / (time[frame + 1] - time[frame - 1]) if 0 < frame < last else 0.0
        total = ZERO
        for index in range(len(bodies)):
            body = bodies[index]
            position, orientation = pose_of(poses, frame, index)
            centre = add(position, rotate(orientation, vector(body.centre)))
            total = add(total, scaled(centre, body.mass))
            following = pose_of(poses, min(frame + 1, last), index)
            seconds = time[frame + 1] - time[frame] if frame < last else 1.0
            for axis, momentum in enumerate(_momentum(body, centre, orientation, following, seconds)):
                carried[index, axis] = (momentum - momenta[index, axis]) * rate
                momenta[index, axis] = momentum
            carried[index, 0] += GRAVITY * body.mass * centre[1]
            carried[index, 1] -= GRAVITY * body.mass * centre[0]
            carried[index, 5] += GRAVITY * body.mass
        for index in range(len(bodies) - 1, 0, -1):
            body = bodies[index]
            moment = carried[index, 0], carried[index, 1], carried[index, 2]
            force = carried[index, 3], carried[index, 4], carried[index, 5]
            torques[frame, index - 1] = joint_torque(body, pose_of(poses, frame, index), moment, force)
            for axis in range(6):
                carried[body.parent, axis] += carried[index, axis]
        for axis in range(6):
            wrench[frame, axis] = carried[0, axis]
        first_moment[frame, 0], first_moment[frame, 1], first_moment[frame, 2] = total


@inner
def _momentum(
    body: Body, centre: Vector, orientation: Quaternion, following: tuple[Vector, Quaternion], seconds: float
) -> tuple[float, ...]:
    """A body's angular momentum about the origin, and its linear one, over the step to the following pose."""
    next_centre = add(following[0], rotate(following[1], vector(body.centre)))
    linear = scaled(subtract(next_centre, centre), body.mass / seconds)
    first = compose(orientation, quaternion(body.principal_wxyz))
    second = compose(following[1], quaternion(body.principal_wxyz))
    w, x, y, z = compose(inverse(first), second)
    # The turn's angle is 6 sin / (2 + cos) of its half, to fifth order. Half of the spin is taken at each end.
    factor = math.copysign(3.0, w) / ((2 + abs(w)) * seconds)
    spin = scaled((x * body.inertia[0], y * body.inertia[1], z * body.inertia[2]), factor)
    return add(cross(centre, linear), add(rotate(first, spin), rotate(second, spin))) + linear
