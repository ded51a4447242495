"""Published robot descriptions: whether each is understood, copies arm poses, and stands.

KINEMIME_ROBOTS lists their files, separated as in PATH.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime.common.errors import InputError
from kinemime.robots.retarget import retarget
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import simulate
from tests.robots.bodies import arm_error, arms, movement

POSES = arms(0, 0, 0, 0), arms(np.pi / 2, 0, 0, 0), arms(0.4, -0.7, 1.2, 0.3)
DEFAULT = DATA / "faults" / "mjcf_robot.xml"


def run() -> Iterator[Figure]:
    for path in map(Path, os.environ.get("KINEMIME_ROBOTS", str(DEFAULT)).split(os.pathsep)):
        try:
            robot = Robot.load(path)
        except InputError as error:
            yield Figure(f"{path.name}: understood", str(error), "yes", False)
            continue
        joints = ", ".join(str(len(limb.joints)) for limb in robot.anatomy.limbs)
        yield Figure(f"{path.name}: joints of the arms and legs", joints)
        targets = [movement(0.1, **pose) for pose in POSES]
        error = np.mean([arm_error(robot, target, retarget(robot, target)).mean() for target in targets])
        yield Figure(f"{path.name}: arm error in three poses", f"{error:.1f}°")
        stands = (
            simulate(robot, movement(3, left_arm__upper_up=lambda time: 0.5 * np.sin(2 * time) - 1)).fell_at is None
        )
        yield Figure(f"{path.name}: stands for 3 s and waves", "yes" if stands else "no", "yes", stands)
        if path.suffix == ".xml":
            metres = _distance_from_mujoco(robot, path)
            yield Figure(f"{path.name}: bodies from MuJoCo's", f"{metres:.0e} m", "1e-6 m", metres < 1e-6)


def _distance_from_mujoco(robot: Robot, path: Path) -> float:
    """The furthest that a body lies from where MuJoCo's own kinematics put it, in a random pose."""
    import mujoco

    from kinemime.robots.robot.mjcf_compiling import compile_mjcf

    model, _ = compile_mjcf(path.absolute())
    data = mujoco.MjData(model)
    angles = np.random.default_rng(0).uniform(-1, 1, len(robot.joint_names))
    for name, angle in zip(robot.joint_names, angles, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)
    root = data.body(robot.link_names[0])
    poses = robot.link_poses(angles, root.xpos, root.xquat)
    bodies = {model.body(body).name for body in range(model.nbody)} & set(robot.link_names)
    return max(float(np.linalg.norm(poses[robot.link_index(name), :3, 3] - data.body(name).xpos)) for name in bodies)
