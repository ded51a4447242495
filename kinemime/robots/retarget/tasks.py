"""What each part of the body is asked, as least-squares tasks. An arm's direction has weight 1 per radian squared."""

import math

from kinemime.common.geometry import (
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
from kinemime.robots.retarget.qp import add_column, add_spring, add_task
from kinemime.robots.retarget.solver_records import Record
from kinemime.robots.robot.forward_kinematics import angular_jacobian_column, linear_jacobian_column, point_position
from kinemime.robots.robot.zero_pose import SETTLING

# Past these errors, in radians, a task pulls no harder: a wrist at its limit must not drag the arm off its line.
_HAND_PATIENCE = 0.1
_PATIENCE = 0.15


@inner
def add_orientation(solver: Record, index: int, top: int, goal: Quaternion, weight: float, free: Vector) -> None:
    """Turn a body to `goal`, in the frame of the body `top` above it. `free` is an axis not to mind, or zero."""
    bodies = solver.chain.bodies
    goal = compose(quaternion(bodies[top].rotation), goal)
    error = rotation_vector(compose(goal, inverse(quaternion(bodies[index].rotation))))
    while index > top:
        turn = angular_jacobian_column(bodies[index])
        add_column(solver.problem, bodies[index].variable, subtract(turn, scaled(free, dot(turn, free))))
        index = bodies[index].parent
    error = subtract(error, scaled(free, dot(error, free)))
    add_task(solver.problem, error, _eased(weight, length(error), _PATIENCE))


@inner
def add_position(solver: Record, point: Record, goal: Vector, weight: float, patience: float) -> None:
    bodies = solver.chain.bodies
    index = point.body
    place = point_position(solver.chain, point)
    while index > 0:
        add_column(solver.problem, bodies[index].variable, linear_jacobian_column(bodies[index], place))
        index = bodies[index].parent
    add_task(solver.problem, subtract(goal, place), _eased(weight, length(subtract(goal, place)), patience))


@inner
def _eased(weight: float, error: float, patience: float) -> float:
    return weight / math.sqrt(1 + (error / patience) ** 2)


@inner
def add_aim(solver: Record, limb: Record) -> float:
    """Point the upper arm and forearm, and the elbow's hinge across them. Returns the weighted squared error."""
    chain = solver.chain
    problem = solver.problem
    bodies = chain.bodies
    frame = quaternion(bodies[limb.top].rotation)
    cost = 0.0
    middle = point_position(chain, limb.middle)
    for segment in range(2):
        point = limb.end if segment else limb.root
        outer = _ball_centre(chain, limb, segment, point_position(chain, point))
        bone = subtract(outer, middle) if segment else subtract(middle, outer)
        size = length(bone)
        direction = scaled(bone, 1 / size)
        index = limb.hinge_body
        while index > limb.top:
            body = bodies[index]
            moved = linear_jacobian_column(body, outer) if index <= point.body else (0.0, 0.0, 0.0)
            moved = scaled(subtract(moved, linear_jacobian_column(body, middle)), (1 if segment else -1) / size)
            add_column(problem, body.variable, cross(direction, moved))
            index = body.parent
        error = _turn(direction, rotate(frame, vector(limb.goal_fore if segment else limb.goal_upper)))
        weight = limb.fore_weight if segment else limb.upper_weight
        add_task(problem, error, weight)
        cost += weight * dot(error, error)
    hinge = scaled(vector(bodies[limb.hinge_body].current_axis), limb.hinge_sign)
    error = _turn(hinge, rotate(frame, vector(limb.goal_hinge)))
    _add_swing_columns(solver, limb.hinge_body, limb.top, hinge)
    add_task(problem, error, limb.hinge_weight)
    astray = limb.lead_angle - chain.angles[limb.aiming[0]]
    weight = limb.lead_weight * limb.upper_weight * smoothstep(abs(astray), 0.3, 1.3)
    add_spring(problem, limb.aiming[0], astray, weight)
    return cost + limb.hinge_weight * dot(error, error) + weight * astray**2


@inner
def add_hand(solver: Record, limb: Record) -> None:
    chain = solver.chain
    problem = solver.problem
    bodies = chain.bodies
    frame = quaternion(bodies[limb.top].rotation)
    hand = quaternion(bodies[limb.tip.body].rotation)
    along = rotate(hand, vector(limb.along))
    goal_along = rotate(frame, vector(limb.goal_along))
    error = _turn(along, goal_along)
    _add_swing_columns(solver, limb.tip.body, limb.top, along)
    add_task(problem, error, _eased(limb.along_weight, length(error), _HAND_PATIENCE))

    # Both twists are counted from a handshake, so the wrist turns through its own range and not the short way round.
    forearm = bodies[limb.hinge_body]
    hinge = scaled(vector(forearm.current_axis), limb.hinge_sign)
    fore = rotate(quaternion(forearm.rotation), vector(limb.along))
    rolled = 0.0
    index = limb.tip.body
    while index > limb.hinge_body:
        rolled += chain.angles[bodies[index].variable] * dot(vector(bodies[index].axis), vector(limb.along))
        index = bodies[index].parent
    twist = unwrap_angle(_twist(fore, hinge, along, rotate(hand, vector(limb.thumb))), rolled)
    goal = _twist(fore, hinge, goal_along, rotate(frame, vector(limb.goal_thumb)))
    missing = unwrap_angle(goal, 0.2 * twist) - twist
    halfway = scaled(add(along, fore), 1 / max(1 + dot(along, fore), 0.5))
    index = limb.tip.body
    while index > limb.top:
        add_column(problem, bodies[index].variable, (dot(angular_jacobian_column(bodies[index]), halfway), 0.0, 0.0))
        index = bodies[index].parent
    add_task(problem, (missing, 0.0, 0.0), _eased(limb.thumb_weight, missing, _HAND_PATIENCE))


@inner
def _twist(fore: Vector, hinge: Vector, along: Vector, thumb: Vector) -> float:
    straightened = subtract(thumb, scaled(add(along, fore), dot(thumb, fore) / max(1 + dot(along, fore), 0.1)))
    return math.atan2(dot(straightened, hinge), dot(straightened, cross(hinge, fore)))


@inner
def _add_swing_columns(solver: Record, index: int, top: int, direction: Vector) -> None:
    while index > top:
        body = solver.chain.bodies[index]
        add_column(solver.problem, body.variable, cross(direction, cross(angular_jacobian_column(body), direction)))
        index = body.parent


@inner
def _turn(direction: Vector, goal: Vector) -> Vector:
    """The rotation vector from one unit vector to another."""
    axis = cross(direction, goal)
    sine = length(axis) + 1e-12
    return scaled(axis, math.atan2(sine, dot(direction, goal)) / sine)


@inner
def _ball_centre(chain: Record, limb: Record, ball: int, near: Vector) -> Vector:
    """The point nearest the axes of a shoulder or wrist, as in `Limb.landmarks`."""
    count = limb.ball_count[ball]
    if count == 0:
        return near
    x = scaled(X, count + SETTLING)
    y = scaled(Y, count + SETTLING)
    z = scaled(Z, count + SETTLING)
    pull = (0.0, 0.0, 0.0)
    for member in range(count):
        body = chain.bodies[limb.balls[ball, member]]
        axis = vector(body.current_axis)
        offset = subtract(vector(body.position), near)
        x, y = subtract(x, scaled(axis, axis[0])), subtract(y, scaled(axis, axis[1]))
        z = subtract(z, scaled(axis, axis[2]))
        pull = add(pull, subtract(offset, scaled(axis, dot(offset, axis))))
    solution = dot(pull, cross(y, z)), dot(pull, cross(z, x)), dot(pull, cross(x, y))
    return add(near, scaled(solution, 1 / dot(x, cross(y, z))))
