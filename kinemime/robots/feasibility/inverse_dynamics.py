"""Inverse dynamics of a sampled motion, from each body's change of momentum. It needs no velocities.

A wrench is (moment about the world's origin, force), in N·m and N. A pose is a position and a `wxyz`.
"""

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
    put_vector_at,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner, kernel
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
    centre = np.zeros((len(time), 3))
    momenta = np.zeros((len(time) + 1, len(mechanism.bodies), 6))
    _fill_momenta(mechanism.bodies, np.ascontiguousarray(time, np.float64), poses, momenta)
    seconds = np.gradient(time) if len(time) > 1 else np.ones(1)
    _fill_loads(mechanism.bodies, seconds, poses, momenta, np.empty(momenta.shape[1:]), wrench, torques, centre)
    if len(time) > 2:  # an end frame has no acceleration of its own
        wrench[[0, -1]] = wrench[[1, -2]]
        torques[[0, -1]] = torques[[1, -2]]
    return wrench, torques, centre / mechanism.bodies["mass"].sum()


@inner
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
def _fill_momenta(bodies: Records[Body], time: Array, poses: Array, momenta: Array) -> None:
    """Row `frame` is for the step that ends at that frame. Beyond the ends, the bodies coast."""
    for frame in range(1, len(time)):
        rate = 1 / (time[frame] - time[frame - 1])
        for index in range(len(bodies)):
            body = bodies[index]
            start, first = pose_of(poses, frame - 1, index)
            end, second = pose_of(poses, frame, index)
            start = add(start, rotate(first, vector(body.centre)))
            end = add(end, rotate(second, vector(body.centre)))
            linear = scaled(subtract(end, start), body.mass * rate)
            first = compose(first, quaternion(body.principal_wxyz))
            second = compose(second, quaternion(body.principal_wxyz))
            x, y, z = rotation_vector(compose(inverse(first), second))
            spin = scaled((x * body.inertia[0], y * body.inertia[1], z * body.inertia[2]), rate / 2)
            angular = add(cross(start, linear), add(rotate(first, spin), rotate(second, spin)))
            for axis, value in enumerate(angular + linear):
                momenta[frame, index, axis] = value
                if frame == 1:
                    momenta[0, index, axis] = value
                if frame == len(time) - 1:
                    momenta[frame + 1, index, axis] = value


@kernel
def _fill_loads(
    bodies: Records[Body],
    seconds: Array,
    poses: Array,
    momenta: Array,
    carried: Array,
    wrench: Array,
    torques: Array,
    first_moment: Array,
) -> None:
    """`carried` is scratch for the (bodies, 6) wrench that each body and all beyond it need."""
    for frame in range(len(poses)):
        rate = 1 / seconds[frame]
        total = ZERO
        for index in range(len(bodies)):
            for axis in range(6):
                carried[index, axis] = (momenta[frame + 1, index, axis] - momenta[frame, index, axis]) * rate
        for index in range(len(bodies) - 1, -1, -1):
            body = bodies[index]
            pose = pose_of(poses, frame, index)
            weighted = scaled(add(pose[0], rotate(pose[1], vector(body.centre))), body.mass)
            total = add(total, weighted)
            carried[index, 0] += GRAVITY * weighted[1]
            carried[index, 1] -= GRAVITY * weighted[0]
            carried[index, 5] += GRAVITY * body.mass
            if index:
                moment = carried[index, 0], carried[index, 1], carried[index, 2]
                force = carried[index, 3], carried[index, 4], carried[index, 5]
                torques[frame, index - 1] = joint_torque(body, pose, moment, force)
                for axis in range(6):
                    carried[body.parent, axis] += carried[index, axis]
        for axis in range(6):
            wrench[frame, axis] = carried[0, axis]
        put_vector_at(first_moment[frame], 0, total)
