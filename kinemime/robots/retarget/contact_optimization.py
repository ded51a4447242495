"""Putting a whole take on the floor, by the smallest smooth correction of its root and joints that meets its contacts.

This is spacetime optimization: Gauss-Newton on all frames together, whose normal equations are banded. It moves through
a take in overlapping windows, so that memory stays small. The spine and each arm are solved for only near the floor.
"""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.records import Records
from kinemime.motion.body import SIDES, frame_rate
from kinemime.motion.channels import ROOT
from kinemime.robots.retarget.contact_goals import bearing_parts, contact_goals, missing_fall, rise_to_floor
from kinemime.robots.retarget.contact_rows import ContactGoals, Workspace
from kinemime.robots.retarget.contact_step import (
    Correction,
    HeightPrior,
    Survey,
    Window,
    new_equations,
    survey_take,
    take_step,
)
from kinemime.robots.retarget.contact_surface import CONTACT_PARTS, contact_surface
from kinemime.robots.retarget.solver_records import Solver
from kinemime.robots.robot import Robot

# The cost of a squared radian or leg length of correction, and the seconds under which its changes cost more than that.
_COSTS = {
    "hip": (1.0, 0.04),
    "knee": (0.6, 0.04),
    "ankle": (0.2, 0.04),
    "shoulder": (2.0, 0.05),
    "elbow": (1.0, 0.05),
    "wrist": (0.5, 0.05),
    "spine": (5.0, 0.08),
    "pelvis": (10.0, 0.08),
    "height": (72.0, 0.05),
    "travel": (1.0, 0.2),
}
_UNSEEN_HEIGHT_SHARE = 0.02  # of its cost; also in flight, where gravity decides it
_FLIGHT_WEIGHT = 100.0  # against the smoothness of the height's correction
_WINDOW_SECONDS = 10.0
_LOOK_AHEAD_SECONDS = 0.7
_SEAM = 2  # the frames of a window that the last one has fixed
_NEAR_FLOOR = 0.06  # leg lengths
_NEAR_FLOOR_SECONDS = 0.2  # to each side
# Later steps are damped, since the point that a part bears on can change from one to the next.
_DAMPINGS = (1.0, 1.0, 1.0, 1.0, 2.0, 4.0, 10.0, 30.0)
_UNSETTLED_SECONDS = 0.13  # how far to each side of an unsettled frame is solved again
_MAX_LOAD = 3.0  # a cost for each leg length: about what a contact bears once it has settled
_STEP_TOLERANCE = 0.04  # radians
# The groups of variables.
_LOWER_BODY = 0
_SPINE = 1
_ARMS = (2, 3)


def put_on_floor(
    robot: Robot, holder: Records[Solver], time: Array, values: Array, presence: Array, roots: Array, angles: Array
) -> None:
    """Correct `Frames.roots` and the (frames, variables) angles in place, for the contacts among the features."""
    patches, masses = contact_surface(robot)
    workspace = _new_workspace(robot)
    leg_length = holder[0]["leg_length"]
    rate = frame_rate(time)
    angles[:, -3:] = 0.0
    bearing = bearing_parts(values, presence)
    survey = Survey.zeros(len(time))
    survey_take(holder, workspace, patches, masses, roots, angles, survey)
    rise = rise_to_floor(time, presence, bearing, survey["heights"])
    for heights in (roots[:, 2], survey["heights"].T, survey["mass_height"]):
        heights += rise
    goals = contact_goals(robot, time, bearing, survey)
    is_free = _free_groups(survey["heights"] / leg_length, goals, rate)
    priors = _height_priors(presence[:, ROOT + 2], missing_fall(time, bearing, survey["mass_height"]))
    was_pressed = np.zeros((len(time), len(patches)), bool)
    take = Window(roots, angles.copy(), angles, is_free[:, _SPINE].copy(), goals, priors, was_pressed)

    corrections = _corrections(robot, leg_length, rate)
    stride = max(round(_WINDOW_SECONDS * rate), _SEAM)
    length = stride + _SEAM + round(_LOOK_AHEAD_SECONDS * rate)
    most_solved = np.isin(corrections["group"], np.flatnonzero(is_free.any(axis=0))).sum()
    equations = new_equations(min(length, len(time)), len(corrections), int(most_solved))
    for start in range(0, max(len(time) - length, 0) + stride, stride):
        rows = slice(start, start + length)
        window = Window._make(table[rows] for table in take)
        may_move = is_free[rows].copy()
        may_move[: _SEAM if start else 0] = False
        is_solved = may_move
        # The whole window is iterated on, and then only the frames round those that have not settled.
        for iteration, damping in enumerate(_DAMPINGS):
            workspace[0]["max_load"] = _MAX_LOAD / leg_length if iteration else 0.0
            sizes = np.zeros(may_move.shape)
            take_step(holder, workspace, patches, corrections, window, is_solved, rate, damping, equations, sizes)
            if iteration:
                is_solved = may_move & _widened(_unsettled(sizes), round(_UNSETTLED_SECONDS * rate))
                if not is_solved.any():
                    break
    roots[:, :3] += angles[:, :-4:-1]
    angles[:, -3:] = 0.0


def _unsettled(sizes: Array) -> NDArray[np.bool_]:
    """(frames, groups). An arm settles by itself, and the spine with the lower body."""
    is_unsettled = sizes > _STEP_TOLERANCE
    is_unsettled[:, _LOWER_BODY] = is_unsettled[:, _SPINE] = is_unsettled[:, _LOWER_BODY] | is_unsettled[:, _SPINE]
    return is_unsettled


def _new_workspace(robot: Robot) -> Records[Workspace]:
    numbering = robot.numbering
    is_lower_hull = numbering.is_lower_body[numbering.link_body[robot.collision_model["hull_link"]]]
    workspace = Workspace.zeros()
    workspace[0]["is_lower_body"][: len(numbering.parent)] = numbering.is_lower_body
    workspace[0]["lower_pair_count"] = is_lower_hull[robot.hull_pairs].all(axis=1).sum()
    return workspace


def _free_groups(heights: Array, goals: Records[ContactGoals], rate: float) -> NDArray[np.bool_]:
    """(frames, groups): which may be corrected, for (frames, parts) heights in leg lengths."""
    is_low = (heights < _NEAR_FLOOR) | (goals["height_weight"] > 0)

    def any_low(*parts: str) -> NDArray[np.bool_]:
        return is_low[:, [CONTACT_PARTS.index(part) for part in parts]].sum(axis=1) > 0

    is_free = np.ones((len(heights), 2 + len(_ARMS)), bool)
    is_lying = any_low("back", "head")
    for arm, side in zip(_ARMS, SIDES, strict=True):
        is_free[:, arm] = any_low(f"{side}_hand", f"{side}_elbow") | is_lying
    is_free[:, _SPINE] = is_free[:, _ARMS].any(axis=1) | any_low("seat")
    return _widened(is_free, round(_NEAR_FLOOR_SECONDS * rate))


def _height_priors(seen: Array, missing: Array) -> Records[HeightPrior]:
    """From the presence of the hips' height, and `missing_fall`."""
    share = np.maximum(seen, _UNSEEN_HEIGHT_SHARE)
    is_in_flight = np.isfinite(missing)
    priors = HeightPrior.zeros(len(seen))
    priors["size_share"] = np.where(is_in_flight, _UNSEEN_HEIGHT_SHARE, share)
    priors["stiffness_share"] = np.where(is_in_flight, _FLIGHT_WEIGHT, share)
    priors["second_difference"] = np.where(is_in_flight, missing, 0.0)
    return priors


def _corrections(robot: Robot, leg_length: float, rate: float) -> Records[Correction]:
    """`_COSTS` for each variable, in radians and metres. One with none, such as a finger's, is left alone."""
    anatomy = robot.anatomy
    variable_of = robot.numbering.joint_variable
    kinds = [
        ("spine", _SPINE, variable_of[[*anatomy.trunk_joints, *anatomy.neck_joints]]),
        ("pelvis", _LOWER_BODY, np.array([-6, -5, -4])),
        ("height", _LOWER_BODY, np.array([-3])),
        ("travel", _LOWER_BODY, np.array([-2, -1])),
    ]
    for group, limb in zip((*_ARMS, _LOWER_BODY, _LOWER_BODY), (*anatomy.arms, *anatomy.legs), strict=True):
        if limb:
            names = ("hip", "knee", "ankle") if limb.is_leg else ("shoulder", "elbow", "wrist")
            for name, joints in zip(names, (limb.root_joints, (limb.hinge,), limb.end_joints), strict=True):
                kinds.append((name, group, variable_of[list(joints)]))
    corrections = Correction.zeros(robot.numbering.variable_count)
    corrections["group"] = -1
    for name, group, variables in kinds:
        size, seconds = _COSTS[name]
        size /= leg_length**2 if name in ("height", "travel") else 1.0
        corrections[variables] = group, size, size * (seconds * rate) ** 4
    return corrections


def _widened(chosen: NDArray[np.bool_], frames: int) -> NDArray[np.bool_]:
    """Each column's True entries, and those within so many rows of them."""
    counts = np.zeros((len(chosen) + 2 * frames + 1, chosen.shape[1]), np.int64)
    counts[frames + 1 : frames + 1 + len(chosen)] = chosen
    counts = counts.cumsum(axis=0)
    return counts[2 * frames + 1 :] > counts[: len(chosen)]
