"""The IK tasks, as weighted least-squares terms of the QP. An arm's direction has weight 1 per radian squared."""

import math

from kinemime.common.geometry import (
    ZERO,
    Quaternion,
    Vector,
    X,
    Y,
    Z,
    add,
    compose,
    cross,
    dot,
    inverse,
    length,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    unwrap_angle,
    vector,
)
from kinemime.common.jit import inner
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.qp import add_column, add_joint_task, add_task
from kinemime.robots.retarget.solver_records import LimbState, Solver
from kinemime.robots.robot.chain_records import BodyPoint, KinematicChain
from kinemime.robots.robot.forward_kinematics import angular_jacobian_column, linear_jacobian_column, point_position
from kinemime.robots.robot.zero_pose import PRIOR_WEIGHT

# Past these errors, in radians, a task pulls no harder: a wrist at its limit must not drag the arm off its line.
_HAND_SATURATION = 0.1
_SATURATION = 0.15


@inner
def add_orientation_task(
    solver: Solver, index: int, reference: int, goal: Quaternion, weight: float, free_axis: Vector
) -> None:
    """Turn the body `index` to `goal`, in the frame of its ancestor `reference`.

    Rotation about `free_axis`, a unit vector in the chain frame or zero, costs nothing.
    """
    bodies = solver.chain.bodies
    goal = compose(quaternion(bodies[reference].rotation), goal)
    error = rotation_vector(compose(goal, inverse(quaternion(bodies[index].rotation))))
    while index > reference:
        column = angular_jacobian_column(bodies[index])
        add_column(solver.qp, bodies[index].variable, _perpendicular_part(column, free_axis))
        index = bodies[index].parent
    error = _perpendicular_part(error, free_axis)
    add_task(solver.qp, error, _robust_weight(weight, length(error), _SATURATION))


@inner
def add_position_task(solver: Solver, point: BodyPoint, goal: Vector, weight: float, saturation: float) -> None:
    """Move a point to `goal` in the chain frame. Past an error of `saturation` metres, it pulls no harder."""
    bodies = solver.chain.bodies
    index = point.body
    position = point_position(solver.chain, point)
    while index > 0:
        add_column(solver.qp, bodies[index].variable, linear_jacobian_column(bodies[index], position))
        index = bodies[index].parent
    error = subtract(goal, position)
    add_task(solver.qp, error, _robust_weight(weight, length(error), saturation))


@inner
def add_aim_tasks(solver: Solver, limb: LimbState) -> float:
    """Point the upper arm and forearm, and the elbow's axis across them. Returns the weighted squared error."""
    chain = solver.chain
    qp = solver.qp
    bodies = chain.bodies
    frame = quaternion(bodies[limb.reference_body].rotation)
    cost = 0.0
    middle = point_position(chain, limb.middle)
    for segment in range(2):
        point = limb.end if segment else limb.root
        outer = _ball_centre(chain, limb, segment, point_position(chain, point))
        bone = subtract(outer, middle) if segment else subtract(middle, outer)
        bone_length = length(bone)
        direction = scaled(bone, 1 / bone_length)
        index = limb.hinge_body
        while index > limb.reference_body:
            body = bodies[index]
            outer_velocity = linear_jacobian_column(body, outer) if index <= point.body else ZERO
            relative_velocity = subtract(outer_velocity, linear_jacobian_column(body, middle))
            direction_rate = scaled(relative_velocity, (1 if segment else -1) / bone_length)
            add_column(qp, body.variable, cross(direction, direction_rate))
            index = body.parent
        error = _rotation_between(direction, rotate(frame, vector(limb.goal_fore if segment else limb.goal_upper)))
        weight = limb.fore_weight if segment else limb.upper_weight
        add_task(qp, error, weight)
        cost += weight * dot(error, error)

    hinge = scaled(vector(bodies[limb.hinge_body].current_axis), limb.hinge_sign)
    error = _rotation_between(hinge, rotate(frame, vector(limb.goal_hinge)))
    _add_swing_columns(solver, limb.hinge_body, limb.reference_body, hinge)
    add_task(qp, error, limb.hinge_weight)

    bias_error = limb.bias_angle - chain.angles[limb.aim_variables[0]]
    weight = limb.bias_weight * limb.upper_weight * smoothstep(abs(bias_error), 0.3, 1.3)
    add_joint_task(qp, limb.aim_variables[0], bias_error, weight)
    return cost + limb.hinge_weight * dot(error, error) + weight * bias_error**2


@inner
def add_hand_tasks(solver: Solver, limb: LimbState) -> None:
    """Orient the hand by a swing and a twist, each with its own weight."""
    chain = solver.chain
    qp = solver.qp
    bodies = chain.bodies
    frame = quaternion(bodies[limb.reference_body].rotation)
    hand = quaternion(bodies[limb.tip.body].rotation)
    along = rotate(hand, vector(limb.along))
    goal_along = rotate(frame, vector(limb.goal_along))
    error = _rotation_between(along, goal_along)
    _add_swing_columns(solver, limb.tip.body, limb.reference_body, along)
    add_task(qp, error, _robust_weight(limb.along_weight, length(error), _HAND_SATURATION))

    # Both twists are counted from a handshake, so the wrist turns through its own range and not the short way round.
    forearm = bodies[limb.hinge_body]
    hinge = scaled(vector(forearm.current_axis), limb.hinge_sign)
    fore = rotate(quaternion(forearm.rotation), vector(limb.along))
    joint_twist = 0.0
    index = limb.tip.body
    while index > limb.hinge_body:
        joint_twist += chain.angles[bodies[index].variable] * dot(vector(bodies[index].axis), vector(limb.along))
        index = bodies[index].parent
    twist = unwrap_angle(_twist(fore, hinge, along, rotate(hand, vector(limb.thumb))), joint_twist)
    goal = _twist(fore, hinge, goal_along, rotate(frame, vector(limb.goal_thumb)))
    twist_error = unwrap_angle(goal, 0.2 * twist) - twist
    halfway = scaled(add(along, fore), 1 / max(1 + dot(along, fore), 0.5))
    index = limb.tip.body
    while index > limb.reference_body:
        add_column(qp, bodies[index].variable, (dot(angular_jacobian_column(bodies[index]), halfway), 0.0, 0.0))
        index = bodies[index].parent
    add_task(qp, (twist_error, 0.0, 0.0), _robust_weight(limb.thumb_weight, twist_error, _HAND_SATURATION))


@inner
def _robust_weight(weight: float, error: float, saturation: float) -> float:
    """The weight that turns a squared error into a pseudo-Huber loss."""
    return weight / math.sqrt(1 + (error / saturation) ** 2)


@inner
def _perpendicular_part(v: Vector, axis: Vector) -> Vector:
    return subtract(v, scaled(axis, dot(v, axis)))


@inner
def _twist(fore: Vector, hinge: Vector, along: Vector, thumb: Vector) -> float:
    """The thumb's angle about the forearm, once the hand is swung into line with the forearm."""
    straightened = subtract(thumb, scaled(add(along, fore), dot(thumb, fore) / max(1 + dot(along, fore), 0.1)))
    return math.atan2(dot(straightened, hinge), dot(straightened, cross(hinge, fore)))


@inner
def _add_swing_columns(solver: Solver, index: int, reference: int, direction: Vector) -> None:
    """The angular Jacobian of a body, less its twist about `direction`."""
    while index > reference:
        body = solver.chain.bodies[index]
        add_column(solver.qp, body.variable, cross(direction, cross(angular_jacobian_column(body), direction)))
        index = body.parent


@inner
def _rotation_between(direction: Vector, goal: Vector) -> Vector:
    """The rotation vector from one unit vector to another."""
    axis = cross(direction, goal)
    sine = length(axis) + 1e-12
    return scaled(axis, math.atan2(sine, dot(direction, goal)) / sine)


@inner
def _ball_centre(chain: KinematicChain, limb: LimbState, ball: int, near: Vector) -> Vector:
    """The point nearest the axes of a shoulder or wrist: `nearest_to_axes`, solved by Cramer's rule."""
    count = limb.ball_count[ball]
    if count == 0:
        return near
    x = scaled(X, count + PRIOR_WEIGHT)
    y = scaled(Y, count + PRIOR_WEIGHT)
    z = scaled(Z, count + PRIOR_WEIGHT)
    rhs = ZERO
    for member in range(count):
        body = chain.bodies[limb.balls[ball, member]]
        axis = vector(body.current_axis)
        x = subtract(x, scaled(axis, axis[0]))
        y = subtract(y, scaled(axis, axis[1]))
        z = subtract(z, scaled(axis, axis[2]))
        rhs = add(rhs, _perpendicular_part(subtract(vector(body.position), near), axis))
    solution = dot(rhs, cross(y, z)), dot(rhs, cross(z, x)), dot(rhs, cross(x, y))
    return add(near, scaled(solution, 1 / dot(x, cross(y, z))))
