"""The corridors in which a whole take's IK keeps the shoulders' joints, so that it takes the planned branch."""

from functools import lru_cache

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.geometry import Array
from kinemime.common.records import Records
from kinemime.robots.retarget.shoulder_planning import Shoulder, plan_shoulder
from kinemime.robots.retarget.solver_records import Solver
from kinemime.robots.retarget.zero_phase_filters import smoothed
from kinemime.robots.robot import Robot

NO_CORRIDORS = np.empty((0, 2, 3, 2))
# Radians of room for what the plan leaves out. The second joint is free, since it lifts the arm clear of the body.
_HALF_WIDTHS = (0.2, np.inf, 0.2)
_SMOOTHING_SECONDS = 0.07
_ENDLESS = 2.2 * np.pi  # a joint with so wide a range does not wind up
_SPEED_COST = 1e-3  # s²
_COST_AT_SPEED_LIMIT = 0.1  # at the least


def shoulder_corridors(robot: Robot, solver: Solver, time: Array, values: Array, presence: Array) -> Array:
    """`Frames.corridors`, within the solver's present limits."""
    corridors = np.zeros((len(time), 2, 3, 2))
    for side, arm in enumerate(robot.anatomy.arms):
        if not arm:
            continue
        joints = arm.root_joints[-3:]
        variables = solver["variables"][robot.numbering.joint_variable[list(joints)]]
        limits = np.column_stack([variables["lower"], variables["upper"]])
        corridors[:, side, : len(joints)] = limits
        if len(joints) > 1 and np.ptp(limits[0]) < _ENDLESS:
            shoulder = _describe_shoulder(robot, side).copy()
            for name in ("lower", "upper", "rest"):
                shoulder[name][0, : len(joints)] = variables[name]
            speed_costs = np.maximum(_SPEED_COST, _COST_AT_SPEED_LIMIT / variables["max_speed"] ** 2)
            shoulder["speed_cost"][0, : len(joints)] = speed_costs
            path = plan_shoulder(shoulder, side, time, values, presence)
            for joint, (ends, half_width) in enumerate(zip(limits, _HALF_WIDTHS, strict=False)):
                middle = smoothed(time, path[:, joint].copy(), _SMOOTHING_SECONDS)
                corridors[:, side, joint] = np.clip(middle[:, None] + (-half_width, half_width), *ends)
    return corridors


@lru_cache(maxsize=16)
def _describe_shoulder(robot: Robot, side: int) -> Records[Shoulder]:
    """Its geometry alone."""
    arm = robot.anatomy.arms[side]
    assert arm
    joints = list(arm.root_joints[-3:])
    axes = robot.zero_pose.axes @ robot.anatomy.base_axes
    root, middle, _ = arm.landmarks(robot, robot.zero_pose.poses)
    shoulder = Shoulder.zeros()
    shoulder["joint_count"] = len(joints)
    shoulder["axes"][0, : len(joints)] = axes[joints]
    shoulder["upper_arm"] = unit_rows_or_zero(middle - root) @ robot.anatomy.base_axes
    shoulder["elbow_axis"] = arm.flexion * axes[arm.hinge]
    return shoulder
