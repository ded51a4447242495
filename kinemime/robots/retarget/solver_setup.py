"""Filling the IK solver's record from a robot."""

from functools import lru_cache

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero, wxyz_from_matrix
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.record_template import RecordTemplate
from kinemime.common.records import Records
from kinemime.motion.channels import ARM, FINGER, HAND, HEAD, SIDE_SIGNS, TRUNK
from kinemime.robots.retarget.solver_records import FIRST_LEG, MAX_AIM_JOINTS, MAX_SEEDS, LimbState, Solver, Variable
from kinemime.robots.robot import Robot
from kinemime.robots.robot.anatomy import Frame, Limb
from kinemime.robots.robot.kinematic_chain import fill_chain
from kinemime.robots.robot.zero_pose import perpendicular

# Margins, so that limits still hold in a table of rounded numbers.
_SPEED_SHARE = 0.985
_LIMIT_MARGIN = 1e-5
# Simulators grow each mesh by a millimetre, and our hulls may fall short of it by two.
_CLEARANCE = 0.003  # metres
_INFLUENCE_DISTANCE = 0.045  # arm lengths
_ACTIVATION_MARGIN = 0.012  # arm lengths
_JOINTS_OF_A_FIT = 2
_STEP_TOLERANCE = 0.01  # radians
_UNLIMITED = 1e3
_FOOT_WEIGHT = 0.1
# How far a hip may spread and twist, in radians. No person's goes further, and a robot's would flip to another branch.
_MAX_HIP_SPREAD = 1.35
_MAX_HIP_TWIST = 1.6


def new_solver(robot: Robot) -> Records[Solver]:
    """An array of one solver, with the robot at rest."""
    return _template(robot).copy()


@lru_cache(maxsize=8)
def _template(robot: Robot) -> RecordTemplate[Solver]:
    """Filling a solver takes as long as retargeting a short take."""
    holder = Solver.zeros()
    solver = holder[0]
    numbering = robot.numbering
    anatomy = robot.anatomy
    fill_chain(solver["chain"], numbering, robot.collision_model, robot.hull_pairs)
    solver["variable_count"] = numbering.variable_count
    solver["joint_count"] = len(robot.joint_names)
    solver["joint_body"][: len(robot.joint_names)] = numbering.joint_body
    solver["is_floating"] = anatomy.floating
    solver["has_legs"] = bool(anatomy.legs)
    solver["arm_length"] = np.mean([sum(arm.lengths) for arm in anatomy.arms if arm])
    solver["leg_length"] = np.mean([sum(leg.lengths) for leg in anatomy.legs] or 1.0)
    solver["torso"] = numbering.link_body[anatomy.torso.link]
    solver["head"] = numbering.link_body[anatomy.head.link]
    solver["base"] = numbering.point(Frame(0, np.zeros(3), np.eye(3)))
    solver["base_rotation"] = wxyz_from_matrix(anatomy.base_axes.T)
    solver["rest_chain_position"] = anatomy.pelvis.place(robot.link_poses(robot.rest, *robot.rest_root))
    solver["chain_position"] = solver["rest_chain_position"]
    solver["chain_rotation"] = (1, 0, 0, 0)
    solver["step_tolerance"] = _STEP_TOLERANCE
    solver["foot_weight"] = _FOOT_WEIGHT
    _fill_limits(solver, robot)
    _fill_posture_tasks(solver, robot)
    for number, limb in enumerate((*anatomy.arms, *anatomy.legs)):
        if limb:
            _fill_limb(solver, robot, limb, number)
    _fill_pairs(solver, robot)
    _fill_hand_contacts(solver, robot)
    return RecordTemplate(holder)


def _fill_limits(solver: Solver, robot: Robot) -> None:
    numbering = robot.numbering
    variables = solver["variables"][: numbering.variable_count]
    variable_of = numbering.joint_variable
    variables["lower"] = -_UNLIMITED
    variables["upper"] = _UNLIMITED
    variables["max_speed"] = _UNLIMITED
    # A mimic joint's limits bind its leader too, unless they cannot both be kept.
    for joint in np.argsort(~robot.free, kind="stable"):
        multiplier = robot.multiplier[joint]
        if multiplier:
            variable = variables[variable_of[joint]]
            ends = sorted((np.array([robot.lower[joint], robot.upper[joint]]) - robot.offset[joint]) / multiplier)
            lower = max(variable["lower"], ends[0])
            upper = min(variable["upper"], ends[1])
            if lower <= upper:
                margin = min(_LIMIT_MARGIN, (upper - lower) / 2)
                variable["lower"] = lower + margin
                variable["upper"] = upper - margin
            variable["max_speed"] = min(variable["max_speed"], _SPEED_SHARE * robot.velocity[joint] / abs(multiplier))
    variables["rest"] = np.clip(numbering.angles(robot.rest), variables["lower"], variables["upper"])
    solver["chain"]["angles"][: len(variables)] = variables["rest"]


def _fill_posture_tasks(solver: Solver, robot: Robot) -> None:
    """How strongly each joint is drawn to rest, and the channel whose absence draws it there more."""
    anatomy = robot.anatomy
    variables = solver["variables"][: robot.numbering.variable_count]
    variable_of = robot.numbering.joint_variable
    variables["channel"] = -1
    variables["base_posture_weight"] = 1.0
    variables["base_posture_weight"][variable_of[robot.prismatic]] = 300.0
    groups = [(anatomy.trunk_joints, TRUNK, 0.02), (anatomy.neck_joints, HEAD, 0.005)]
    groups += [(leg.joints, -1, 0.002) for leg in anatomy.legs]
    for side, arm in enumerate(anatomy.arms):
        if arm:
            groups += [(arm.root_joints, ARM[side], 3e-4), ((arm.hinge,), ARM[side] + 2, 3e-4)]
            groups += [(arm.root_joints[:-3], ARM[side], 0.3), (arm.end_joints, HAND[side], 5e-4)]
    for joints, channel, weight in groups:
        variables["channel"][variable_of[list(joints)]] = channel
        variables["base_posture_weight"][variable_of[list(joints)]] = weight
    for side, arm in enumerate(anatomy.arms):
        for finger in arm.fingers if arm else ():
            variable = variables[variable_of[finger.joint]]
            variable["channel"] = FINGER[side] + finger.channel
            variable["base_posture_weight"] = 0.3
            variable["finger_offset"] = finger.base
            variable["finger_gain"] = finger.gain
    if anatomy.floating:
        variables["base_posture_weight"][-6:-3] = 15  # the pelvis's virtual hinges
        variables["base_posture_weight"][-3:] = 200 / solver["leg_length"] ** 2  # and its virtual sliders


def _fill_limb(solver: Solver, robot: Robot, limb: Limb, number: int) -> None:
    record = solver["limbs"][number]
    numbering = robot.numbering
    zero_pose = robot.zero_pose
    is_arm = number < FIRST_LEG
    aim_joints = [*limb.root_joints, limb.hinge]
    if len(aim_joints) > MAX_AIM_JOINTS:
        raise InputError(
            f"{robot.source}: a shoulder or hip may have {MAX_AIM_JOINTS - 1} joints. Name fewer in a profile."
        )
    record["is_present"] = 1
    record["first_body"] = numbering.joint_body[aim_joints[0]]
    record["reference_body"] = solver["torso"] if is_arm else 0
    record["hinge_body"] = numbering.joint_body[limb.hinge]
    record["hinge_sign"] = limb.flexion
    for name in ("root", "middle", "end", "tip"):
        record[name] = numbering.point(getattr(limb, name))
    record["along"], _, record["thumb"] = limb.tip.rotation(zero_pose.poses).T @ robot.anatomy.base_axes
    record["end_joint_count"] = len(limb.end_joints)
    record["lengths"] = limb.lengths
    record["sole_size"] = limb.tip_size
    root, middle, end = limb.landmarks(robot, zero_pose.poses)
    record["hip"] = numbering.to_chain_frame(root)
    record["sole"] = (limb.tip.place(zero_pose.poses) - end) @ robot.anatomy.base_axes
    record["aim_count"] = len(aim_joints)
    record["aim_variables"][: len(aim_joints)] = numbering.joint_variable[aim_joints]

    # An elbow or knee that bends backwards could reach the same directions with the limb turned half round.
    axis = zero_pose.axes[limb.hinge]
    hinge = solver["variables"][numbering.joint_variable[limb.hinge]]
    upper = perpendicular(middle - root, axis)
    fore = perpendicular(end - middle, axis)
    stop = -np.arctan2(np.cross(upper, fore) @ axis, upper @ fore) + limb.flexion * (-0.1 if is_arm else 0.08)
    hinge["lower" if limb.flexion > 0 else "upper"] = np.clip(stop, hinge["lower"], hinge["upper"])
    if is_arm:
        for ball, joints in enumerate((limb.root_joints[-3:], limb.end_joints[:3])):
            if any(zero_pose.distance_to_axis(joint, (root, end)[ball]) > 1e-4 for joint in joints):
                record["ball_count"][ball] = len(joints)
                record["balls"][ball, : len(joints)] = numbering.joint_body[list(joints)]
        _fill_seeds(record, solver["variables"][numbering.joint_variable[aim_joints]], robot, limb)
        first_axis = zero_pose.axes[aim_joints[0]] @ robot.anatomy.base_axes
        _fill_singularity_bias(record, first_axis, robot.rest[aim_joints], SIDE_SIGNS[number])
    else:
        _limit_hip(solver, robot, limb)


def _limit_hip(solver: Solver, robot: Robot, leg: Limb) -> None:
    for joint in leg.root_joints:
        forward, _, up = np.abs(robot.zero_pose.axes[joint] @ robot.anatomy.base_axes)
        if max(forward, up) > 0.9:
            variable = solver["variables"][robot.numbering.joint_variable[joint]]
            reach = _MAX_HIP_SPREAD if forward > up else _MAX_HIP_TWIST
            variable["lower"] = max(variable["lower"], variable["rest"] - reach)
            variable["upper"] = min(variable["upper"], variable["rest"] + reach)


def _fill_singularity_bias(record: LimbState, axis: Array, rest: Array, side: float) -> None:
    """The direction in the middle of an arm's range, and the angle of the shoulder's first joint there."""
    middle = unit_rows_or_zero(np.array([0.85, 0.35 * side, -0.3]))
    angles = record["seed_angles"][:, : len(rest)]
    uppers = record["seed_directions"][:, :3]
    seed = (((uppers - middle) ** 2).sum(axis=1) + 0.1 * ((angles - rest)[:, :2] ** 2).sum(axis=1)).argmin()
    record["first_axis"] = axis
    record["range_middle"] = unit_rows_or_zero(perpendicular(middle, axis))
    turn = np.arctan2(np.cross(uppers[seed], record["range_middle"]) @ axis, uppers[seed] @ record["range_middle"])
    record["range_middle_angle"] = angles[seed, 0] + turn


def _fill_seeds(record: LimbState, variables: Records[Variable], robot: Robot, arm: Limb) -> None:
    lower = np.maximum(variables["lower"], -2 * np.pi)
    upper = np.minimum(variables["upper"], 2 * np.pi)
    # A Kronecker sequence fills a box more evenly than random samples do.
    shares = np.outer(np.arange(MAX_SEEDS), np.sqrt([2, 3, 5, 7, 11, 13])[: len(lower)]) % 1
    joint_pos = np.tile(robot.rest, (MAX_SEEDS, 1))
    seeds = lower + shares * (upper - lower)
    record["seed_angles"][:, : len(lower)] = seeds
    joint_pos[:, [*arm.root_joints, arm.hinge]] = seeds
    poses = robot.link_poses(robot.with_mimics(joint_pos))
    bones = unit_rows_or_zero(np.diff(np.stack(arm.landmarks(robot, poses), axis=1), axis=1))
    record["seed_directions"] = (bones @ robot.anatomy.torso.rotation(poses)).reshape(-1, 6)


def _fill_pairs(solver: Solver, robot: Robot) -> None:
    links = robot.collision_model["hull_link"]
    pairs = solver["chain"]["pairs"][: len(robot.hull_pairs)]
    joints_between = robot.numbering.joints_between(links[robot.hull_pairs])
    # Makers fit the parts of one hip or shoulder closely. Any room kept between them would close off much of its range.
    is_fitted = joints_between <= _JOINTS_OF_A_FIT
    pairs["clearance"] = np.minimum(_CLEARANCE * ~is_fitted, robot.rest_distances - 0.002)
    # Near a joint, a given distance takes a wider angle.
    scale = np.clip((joints_between - 1) / 5, 0.4, 1.0)
    pairs["activation_margin"] = _ACTIVATION_MARGIN * solver["arm_length"] * scale
    influence = np.minimum(_INFLUENCE_DISTANCE * solver["arm_length"] * scale, 0.7 * robot.rest_distances)
    pairs["influence_distance"] = influence * ~is_fitted


def _fill_hand_contacts(solver: Solver, robot: Robot) -> None:
    """Mark the hulls of each hand, and the pairs that each hand contact may draw together."""
    anatomy = robot.anatomy
    links = robot.collision_model["hull_link"]
    pairs = solver["chain"]["pairs"][: len(robot.hull_pairs)]
    hulls = solver["chain"]["hulls"][: len(links)]
    hulls["hand"] = -1
    for side, arm in enumerate(anatomy.arms):
        if arm and len(arm.end_joints) > 1:
            hulls["hand"][robot.carries[robot.joint_link[arm.end_joints[1]], links]] = side

    left, right = (
        (hulls["hand"] == side) | robot.carries[arm.tip.link, links] if arm else np.zeros(len(links), bool)
        for side, arm in enumerate(anatomy.arms)
    )
    centres = robot.numbering.origins[hulls["body"]] + hulls["centre"]
    shoulders = robot.numbering.to_chain_frame(anatomy.torso.place(robot.zero_pose.poses))[2]
    head = (hulls["body"] == solver["head"]) & (centres[:, 2] > shoulders)
    hip_joints = [*anatomy.trunk_joints[:-1], *(joint for leg in anatomy.legs for joint in leg.root_joints)]
    hips = np.isin(hulls["body"], [robot.numbering.pelvis, *robot.numbering.joint_body[hip_joints]])
    first, second = robot.hull_pairs.T
    pairs["contact"] = -1
    for contact, (one, other) in enumerate(((left, right), (left, head), (right, head), (left, hips), (right, hips))):
        pairs["contact"][(one[first] & other[second]) | (other[first] & one[second])] = contact
