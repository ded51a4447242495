"""Retargeting: from a Target to a robot's joint angles by whole-body inverse kinematics (IK).

The angles keep within the position and speed limits, and clear of the robot itself and the floor. `retarget` solves a
whole take, and `Retargeter` a live one. Start reading at `frame_ik`, which calls the rest:

- `solver_records` declares the solver's state, and `solver_setup` fills it from a robot.
- `goals`, `hinge_axes` and `root_placement` turn a frame's features into goals.
- `gauss_newton` iterates. Each step is a `qp`, built from `tasks` and `collision_constraints`.
- `branch_switching` takes an arm out of a local minimum.
- `trajectory_ik` adds what needs the whole take: `zero_phase_filters`, `retiming` and the floor.
- `shoulder_planning` chooses a whole take's IK branches, and `shoulder_corridors` holds the solver to them.
- `contact_optimization` puts a take on the floor. Each `contact_step` meets `contact_goals` with the `contact_rows`
  of a `contact_surface`, and solves for all frames at once by `skyline_cholesky`.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.robots.retarget.frame_ik import solve_frames
from kinemime.robots.retarget.retiming import are_same_times, cubic_resampled, slowed_target, without_sign_jumps
from kinemime.robots.retarget.shoulder_corridors import NO_CORRIDORS
from kinemime.robots.retarget.solver_records import Frames
from kinemime.robots.retarget.solver_setup import new_solver
from kinemime.robots.retarget.trajectory_ik import NO_ROOTS, resampled_joints, solve_take
from kinemime.robots.robot import Robot

_AT_SPEED_LIMIT = 0.93  # of a joint's limit
_NOTED_SHARE = 0.05  # of the frames


class Retargeter:
    """Follows features frame by frame, seeing nothing ahead. Its first frame is solved afresh, unless `start_from`.

    After each step, `root_pos` (metres) and `root_wxyz` hold the base link's pose in the world, and `joint_pos` and
    `joint_vel` the joints' state in radians and rad/s. They are views of the one row of `out`.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.state = new_solver(robot)
        self.out = np.zeros((1, 7 + 2 * len(robot.joint_names)))
        self._frames = Frames(
            time=np.zeros(1),
            values=np.zeros((1, len(CHANNELS))),
            presence=np.zeros((1, len(CHANNELS))),
            corridors=NO_CORRIDORS,
            roots=NO_ROOTS,
            angles=np.zeros((1, robot.numbering.variable_count)),
            out=self.out,
        )
        self.root_pos, self.root_wxyz, self.joint_pos, self.joint_vel = _split_out(self.out[0])
        self.root_pos[:], self.root_wxyz[:] = robot.rest_root
        self.joint_pos[:] = robot.rest

    @property
    def max_speeds(self) -> Array:
        """The (variables,) speed limits in rad/s, in the order of `Numbering.angles`. Writing to it changes them."""
        return self.state[0]["variables"]["max_speed"][: self.robot.numbering.variable_count]

    def keep_clear(self, distances: Array) -> None:
        """Keep each of the robot's `hull_pairs` at least so many metres apart."""
        pairs = self.state[0]["chain"]["pairs"][: len(distances)]
        pairs["clearance"] = np.maximum(pairs["clearance"], distances)
        pairs["influence_distance"] = np.maximum(pairs["influence_distance"], 1.2 * distances)
        self.state[0]["chain"]["cutoffs"][: len(distances)] = np.inf

    def repel_arms_from_legs(self, distance: float) -> None:
        """Begin the repulsive field between an arm and a leg at so many metres, where it now begins nearer."""
        robot = self.robot
        links = robot.collision_model["hull_link"][robot.hull_pairs]
        on_arm, on_leg = (
            robot.carries[robot.joint_link[[limb.joints[0] for limb in limbs if limb]]][:, links].any(axis=(0, 2))
            for limbs in (robot.anatomy.arms, robot.anatomy.legs)
        )
        pairs = self.state[0]["chain"]["pairs"][: len(links)]
        pairs["influence_distance"] = np.maximum(pairs["influence_distance"], distance * (on_arm & on_leg))
        self.state[0]["chain"]["cutoffs"][: len(links)] = np.inf

    def start_from(self, joint_pos: ArrayLike, time: float) -> None:
        """Go on from these (joints,) radians, even outside the limits or in collision, within the speed limits."""
        solver = self.state[0]
        angles = self.robot.numbering.angles(np.asarray(joint_pos, np.float64))
        solver["chain"]["angles"][: len(angles)] = angles
        solver["has_started"] = 1
        solver["time"] = time
        solver["initial_penetration"] = np.inf
        solver["still_seconds"] = 0.0
        solver["variables"]["rate"] = 0.0
        solver["limbs"]["switch_seconds_left"] = 0.0

    def step(self, time: float, values: Array, presence: Array) -> Array:
        """The (joints,) radians for the (channels,) features at `time` seconds. The next step overwrites them."""
        frames = self._frames
        frames.time[0] = time
        frames.values[:] = values
        frames.presence[:] = presence
        solve_frames(self.state, frames)
        return self.joint_pos


def retarget(robot: Robot, target: Target, *, retime: bool = False, overwrite: bool = False) -> RobotMotion:
    """The robot's motion at the Target's times. `retime` slows the passages that are too fast, so it lasts longer.

    `overwrite` saves a copy of the Target's values by filtering them in place, which leaves the Target unfit for reuse.
    """
    if not (np.isfinite(target.values).all() and np.isfinite(target.presence).all()):
        raise InputError("A Target's values must be finite. Mark what is unseen with a presence of 0.")
    time_map, out = solve_take(robot, target, retime, overwrite)
    time = time_map.time
    root_pos, root_wxyz, joint_pos, joint_vel = (np.array(columns) for columns in _split_out(out))
    del out  # a long take needs the memory

    notes = []
    limited_share = (np.abs(joint_vel) > _AT_SPEED_LIMIT * robot.velocity).any(axis=1).mean()
    if time_map.is_slowed:
        notes.append(f"Fast passages were slowed: {np.ptp(target.time):.1f} s became {np.ptp(time):.1f} s.")
    elif limited_share > _NOTED_SHARE and not retime:
        notes.append(
            f"{robot.name} is at a speed limit in {limited_share:.0%} of the frames. "
            "`retime=True` slows those passages."
        )
    if len(time) > 1:
        joint_vel = np.gradient(joint_pos, time, axis=0)
    motion = RobotMotion(time, robot.joint_names, joint_pos, joint_vel, root_pos, root_wxyz, tuple(notes))
    return replace(motion, score_time=time_map.score_time) if time_map.is_slowed else motion


def at_times(robot: Robot, motion: RobotMotion, time: Array) -> RobotMotion:
    """A retargeted motion at other times within its own, and still within the robot's limits."""
    if are_same_times(motion.time, time):
        return replace(motion, time=time)
    joint_pos = resampled_joints(robot, motion.time, motion.joint_pos, time)
    return replace(
        motion,
        time=time,
        joint_pos=joint_pos,
        joint_vel=np.gradient(joint_pos, time, axis=0) if len(time) > 1 else np.zeros_like(joint_pos),
        root_pos=cubic_resampled(motion.time, motion.root_pos, time),
        root_wxyz=unit_rows(cubic_resampled(motion.time, without_sign_jumps(motion.root_wxyz), time)),
        score_time=None if motion.score_time is None else np.interp(time, motion.time, motion.score_time),
    )


def retimed(robot: Robot, target: Target) -> tuple[Target, Array]:
    """The Target, slowed where the robot could not keep up, and the original time of each of its frames."""
    time_map = solve_take(robot, target, retime=True)[0]
    return slowed_target(target, time_map), time_map.score_time


def _split_out(out: Array) -> list[Array]:
    """The root's position and `wxyz`, and the joints' positions and velocities."""
    return np.split(out, [3, 7, (out.shape[-1] + 7) // 2], axis=-1)
