"""A policy in control of a robot under physics, one of its steps at a time."""

import math

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.conditions import Conditions
from kinemime.robots.policies.observer import Observer
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.reference import Reference
from kinemime.robots.policies.terms import Situation
from kinemime.robots.policies.world import PolicyWorld
from kinemime.robots.robot import Robot
from kinemime.robots.simulation.disturbances import Disturbances

MAX_HEIGHT_ERROR = 0.25  # m, of the torso
MAX_TILT_ERROR_DEGREES = 60.0


class PolicyController:
    """Connect its `world`, `start`, and then call `act` and `advance` in turn. A `step` is a row of the reference."""

    def __init__(self, robot: Robot, policy: Policy, conditions: Conditions) -> None:
        layout = policy.layout
        self._policy = policy
        self._layout = layout
        self._torso = robot.anatomy.torso.link
        self._default_pose = layout.per_joint("default_pose", layout.default_pose)
        self._action_scale = layout.per_joint("action_scale", layout.action_scale)
        self.anchor = robot.link_index(layout.anchor) if layout.anchor else 0
        self.joints = np.array([robot.joint_index(name) for name in layout.joints])
        self.world = PolicyWorld(robot, layout, conditions)
        self.disturbances = Disturbances(robot, conditions, self.world.period)

    def start(self, reference: Reference, step: int) -> None:
        """Put the robot on the reference, and have the policy forget its past."""
        self.world.place(reference, step)
        self._action = np.zeros(len(self.joints))
        self._observer = Observer(self._layout, self._situation(reference, step))

    def act(self, reference: Reference, step: int) -> Array:
        """The motors' target angles in radians, in the mechanism's order."""
        world = self.world
        layout = self._layout
        situation = self._situation(reference, step)
        self._action = self._policy.act(self._observer.observe(situation), step)
        if not np.isfinite(self._action).all():
            raise InputError(f"Its action at {reference.time[step]:.2f} s is not finite. Check its layout.")
        offset = situation.ref_joint_pos if layout.action_offset == "reference" else self._default_pose
        angles = reference.joint_pos[step, world.mechanism.joints]
        angles[world.moved] = offset + self._action_scale * self._action.clip(-layout.action_clip, layout.action_clip)
        return angles

    def advance(self, angles: Array, now: float) -> None:
        """The physics up to the policy's next step, with the pushes and the tilt that are due."""
        world = self.world
        for substep in range(world.substeps):
            self.disturbances.apply(world, now + substep * world.period)
            world.drive(angles)
        world.update_poses()

    def torso_errors(self, reference: Reference, step: int) -> tuple[float, float]:
        """The metres by which the torso is above the reference's, and the degrees by which its tilt is off."""
        position, rotation = self.world.link_pose(self._torso)
        planned = reference.torso
        cosine = min(max(rotation[2] @ planned.rotation[step, 2], -1.0), 1.0)
        return position[2] - planned.position[step, 2], math.degrees(math.acos(cosine))

    def _situation(self, reference: Reference, step: int) -> Situation:
        world = self.world
        return Situation(
            reference,
            step + self._layout.lookahead,
            self.joints,
            (world.position + world.encoder_bias)[world.moved] - self._default_pose,
            world.velocity[world.moved],
            self._action,
            world.link_pose(0)[1],
            world.base[7:10],
            world.base[10:],
            *world.link_pose(self.anchor),
        )
