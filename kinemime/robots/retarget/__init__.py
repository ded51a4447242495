"""From a Target to a robot's joint angles, within its limits and clear of itself and the floor."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.channels import FINGER, HAND, HEAD, LEG, TRUNK
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.robots.retarget.frame_ik import step_frames
from kinemime.robots.retarget.retiming import slowed
from kinemime.robots.retarget.solver_setup import new_solver
from kinemime.robots.retarget.trajectory_ik import NO_STANCES, solve_take
from kinemime.robots.robot import Robot


class Retargeter:
    """Follows features frame by frame, seeing nothing ahead. Its first frame is solved afresh, unless `start_from`."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.state = new_solver(robot)
        self._angles = np.zeros((1, robot.numbering.variable_count))
        self.out = np.zeros((1, 7 + 2 * len(robot.joint_names)))
        self.root_pos, self.root_wxyz, self.joint_pos, self.joint_vel = _columns(self.out[0])
        self.root_pos[:], self.root_wxyz[:] = robot.rest_root
        self.joint_pos[:] = robot.rest

    def start_from(self, joint_pos: ArrayLike, time: float) -> None:
        """Go on from this pose, even one outside the limits or in collision, at no more than the speed limits."""
        solver = self.state[0]
        angles = self.robot.numbering.angles(np.asarray(joint_pos, np.float64))
        solver["chain"]["angles"][: len(angles)] = angles
        solver["started"] = 1
        solver["time"] = time
        solver["overlap"] = np.inf
        solver["still_seconds"] = solver["variables"]["rate"] = solver["limbs"]["detour_left"] = 0.0

    def step(self, time: float, values: Array, presence: Array) -> Array:
        """The joints' positions for one frame's (channels,) features. The next step overwrites them."""
        step_frames(
            self.state, np.array([time], np.float64), _rows(values), _rows(presence), NO_STANCES, self._angles, self.out
        )
        return self.joint_pos


def retarget(robot: Robot, target: Target, *, retime: bool = False) -> RobotMotion:
    """The robot's motion at the Target's times. `retime` slows the passages that are too fast, so it lasts longer."""
    if not (np.isfinite(target.values).all() and np.isfinite(target.presence).all()):
        raise InputError("A Target's values must be finite. Mark what is unseen with a presence of 0.")
    clock, out = solve_take(new_solver(robot), target, retime)
    root_pos, root_wxyz, joint_pos, joint_vel = (np.array(columns) for columns in _columns(out))
    notes = _unused_parts(robot, target)
    (time, score_time) = clock
    if time is not score_time:
        notes.append(f"Fast passages were slowed: {np.ptp(target.time):.1f} s became {np.ptp(time):.1f} s.")
    elif (clipped := (np.abs(joint_vel) > 0.93 * robot.velocity).any(axis=1).mean()) > 0.05 and not retime:
        notes.append(f"{robot.name} is at a speed limit in {clipped:.0%} of the frames. --retime slows those passages.")
    joint_vel = np.gradient(joint_pos, time, axis=0) if len(time) > 1 else joint_vel
    motion = RobotMotion(time, robot.joint_names, joint_pos, joint_vel, root_pos, root_wxyz, tuple(notes))
    return motion if time is score_time else replace(motion, score_time=score_time)


def retimed(robot: Robot, target: Target) -> tuple[Target, Array]:
    """The Target, slowed where the robot could not keep up, and the original time of each of its frames."""
    clock = solve_take(new_solver(robot), target, retime=True)[0]
    return slowed(target, clock), clock.score_time


def _rows(array: Array) -> Array:
    return np.require(np.atleast_2d(array), np.float64, ["C", "W"])


def _columns(out: Array) -> list[Array]:
    return np.split(out, [3, 7, (out.shape[-1] + 7) // 2], axis=-1)


def _unused_parts(robot: Robot, target: Target) -> list[str]:
    anatomy = robot.anatomy
    seen = target.presence.max(axis=0)
    arms = [arm for arm in anatomy.arms if arm]
    parts = {
        "legs": (LEG, anatomy.legs),
        "trunk": ((TRUNK,), anatomy.trunk_joints or anatomy.floating),
        "head": ((HEAD,), anatomy.neck_joints),
        "wrists": (HAND, any(arm.end_joints for arm in arms)),
        "fingers": (FINGER, any(arm.fingers for arm in arms)),
    }
    unused = [part for part, (channels, joints) in parts.items() if not joints and seen[list(channels)].any()]
    return [f"{robot.name} has no joints for the performer's {', '.join(unused)}; they are not used."] if unused else []
