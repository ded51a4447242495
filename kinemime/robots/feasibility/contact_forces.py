"""Shares a needed wrench among the contacts, within friction, so that the motors exceed their limits least.

Each contact's force is a nonnegative sum of the edges of its friction pyramid. The least-squares problem starts with
the wrench's six rows, and gains a row and a slack for each joint that is found over its limit.
"""

from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array, Indices, Vector, cross, scaled, subtract
from kinemime.common.jit import inlined, kernel
from kinemime.common.records import Records
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.feasibility.body_model import BodyModel
from kinemime.robots.feasibility.floor_contacts import MAX_CONTACTS, Contacts
from kinemime.robots.feasibility.inverse_dynamics import joint_torque, pose_of
from kinemime.robots.feasibility.nonnegative_least_squares import solve_nonnegative

FRICTION = 1.0  # rubber on a dry floor
_EDGES = np.array([(FRICTION, 0, 1), (0, FRICTION, 1), (-FRICTION, 0, 1), (0, -FRICTION, 1)], np.float64)
_MAX_ROWS = 24
# An error of the wrench that costs as much as a torque of twice its limit. Forces are in weights, and moments in
# weights times leg lengths. A foot that pivots is no harm, so the moment about the vertical counts for little.
_WRENCH_ERRORS = (0.03, 0.03, 0.3, 0.05, 0.05, 0.03)


class _Scratch(NamedTuple):
    """The first five are `solve_nonnegative`'s."""

    columns: Array
    goal: Array
    active: Indices
    weights: Array
    factor: Array
    bounds: Indices  # (joints, 2): whether the joint has a row for its lower limit, and for its upper


def least_torques(model: BodyModel, poses: Array, contacts: Contacts, wrench: Array, torques: Array) -> Array:
    """The (frames, joints) torques in N·m once the contacts bear the `wrench` and `torques` of `needed_loads`."""
    scales = 1 / (np.array(_WRENCH_ERRORS) * model.weight * np.repeat((model.leg_length, 1.0), 3))
    out = torques.copy()
    scratch = _Scratch(
        columns=np.empty((_MAX_ROWS + 1, len(_EDGES) * MAX_CONTACTS + _MAX_ROWS)),
        goal=np.empty(_MAX_ROWS),
        active=np.empty(_MAX_ROWS + 1, np.int64),
        weights=np.empty(_MAX_ROWS + 1),
        factor=np.empty((_MAX_ROWS + 2, _MAX_ROWS + 1)),
        bounds=np.empty((len(model.torque_limits), 2), np.int64),
    )
    bodies = model.mechanism.bodies
    _share_loads(bodies, model.torque_limits, model.weight, scales, poses, contacts, wrench, torques, out, scratch)
    return out


@kernel
def _share_loads(
    bodies: Records[Body],
    limits: Array,
    weight: float,
    scales: Array,
    poses: Array,
    contacts: Contacts,
    wrench: Array,
    unloaded: Array,
    torques: Array,
    scratch: _Scratch,
) -> None:
    starts, places, touching = contacts
    columns, goal, active, weights, factor, bounds = scratch
    for frame in range(len(poses)):
        first = starts[frame]
        forces = len(_EDGES) * (starts[frame + 1] - first)
        if not forces:
            continue
        # Moments are taken about the base, so that an error of force does not count by its distance from the origin.
        base = pose_of(poses, frame, 0)[0]
        force = wrench[frame, 3], wrench[frame, 4], wrench[frame, 5]
        moment = subtract((wrench[frame, 0], wrench[frame, 1], wrench[frame, 2]), cross(base, force))
        for row, value in enumerate(moment + force):
            goal[row] = value * scales[row]
        for column in range(forces):
            place, force = _edge(places, first, column, weight)
            for row, value in enumerate(cross(subtract(place, base), force) + force):
                columns[row, column] = value * scales[row]
        for joint in range(len(limits)):
            bounds[joint, 0] = bounds[joint, 1] = 0

        rows = 6
        size = int(np.int64(0))  # a literal would compile the solver twice
        while True:
            count = forces + rows - 6
            size = solve_nonnegative(columns, (rows, count), goal, active, weights, size, factor)
            for joint in range(len(limits)):
                torques[frame, joint] = unloaded[frame, joint]
            for i in range(size):
                if active[i] < forces:
                    place, force = _edge(places, first, active[i], weight * weights[i])
                    body = touching[first + active[i] // len(_EDGES)]
                    while body:
                        relief = joint_torque(bodies[body], pose_of(poses, frame, body), cross(place, force), force)
                        torques[frame, body - 1] -= relief
                        body = bodies[body].parent

            worst = -1
            most = 1.02
            for joint in range(len(limits)):
                share = torques[frame, joint] / limits[joint]
                if abs(share) > most and not bounds[joint, int(share > 0)]:
                    worst = joint
                    most = abs(share)
            if worst < 0 or rows == _MAX_ROWS:
                break
            sign = 1.0 if torques[frame, worst] > 0 else -1.0
            bounds[worst, int(sign > 0)] = 1
            # The new row: the torque's share of its limit, plus a slack, is 1.
            goal[rows] = sign * unloaded[frame, worst] / limits[worst] - 1
            pose = pose_of(poses, frame, worst + 1)
            for column in range(count):
                columns[rows, column] = 0.0
                body = touching[first + column // len(_EDGES)] if column < forces else 0
                while body > worst + 1:
                    body = bodies[body].parent
                if body == worst + 1:
                    place, force = _edge(places, first, column, sign * weight / limits[worst])
                    columns[rows, column] = joint_torque(bodies[body], pose, cross(place, force), force)
            for row in range(rows):
                columns[row, count] = 0.0
            columns[rows, count] = -1.0
            rows += 1


@inlined
def _edge(places: Array, first: int, column: int, normal_force: float) -> tuple[Vector, Vector]:
    """The place and the force of one edge of a contact's friction pyramid."""
    contact, edge = divmod(column, len(_EDGES))
    place = places[first + contact, 0], places[first + contact, 1], 0.0
    return place, scaled((_EDGES[edge, 0], _EDGES[edge, 1], _EDGES[edge, 2]), normal_force)
