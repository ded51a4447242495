"""The robot in MuJoCo as trainers set it up: soft contacts, and motors with rotors, friction and a speed curve."""

from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from kinemime.common.batch_geometry import wxyz_from_matrix
from kinemime.common.geometry import Array
from kinemime.robots.conditions import Conditions
from kinemime.robots.drivers.mujoco_driver import MuJoCoDriver
from kinemime.robots.dynamics.mechanism import Mechanism, rotor_inertia
from kinemime.robots.policies.layout import Layout
from kinemime.robots.policies.reference import Reference
from kinemime.robots.robot import Robot

_LONGEST_PERIOD = 0.005  # s
_ENCODER_BIAS = 0.01  # rad, at most
_FRICTION_SPEED = 0.01  # rad/s, at which dry friction is mostly there
_NO_SPEED_LIMIT = 1e6
# Joints that the policy does not move hold the plan, in N·m/rad and N·m·s/rad for each kg·m² of their rotors.
_HOLDING_STIFFNESS = 4000.0
_HOLDING_DAMPING = 125.0


class PolicyWorld(MuJoCoDriver):
    """Its joint arrays are in the mechanism's order, and `moved` are the policy's joints among them."""

    def __init__(self, robot: Robot, layout: Layout, conditions: Conditions) -> None:
        mechanism = Mechanism.of(robot, rotors=False, mass_scale=conditions.mass_scale, payload=conditions.payload)
        super().__init__(mechanism, friction=conditions.friction)
        self.substeps = int(np.ceil(1 / layout.rate / _LONGEST_PERIOD - 1e-6))
        self.period = 1 / layout.rate / self.substeps
        self.moved = np.array([self.joint_names.index(name) for name in layout.joints])
        joints = len(self.joint_names)
        self.encoder_bias = np.random.default_rng(conditions.seed).uniform(-_ENCODER_BIAS, _ENCODER_BIAS, joints)

        def motor(name: str, default: Array | float) -> Array:
            values = np.full(joints, default, np.float64)
            values[self.moved] = layout.per_joint(f"motors.{name}", getattr(layout.motors, name), values[self.moved])
            return values

        effort = mechanism.bodies["effort"][1:]
        self._armature = motor("armature", np.array([rotor_inertia(each) for each in effort]))
        self._driving_torque = motor("torque", effort)
        self._braking_torque = motor("braking_torque", self._driving_torque)
        self._top_speed = motor("top_speed", _NO_SPEED_LIMIT)
        self._speed_taper = np.maximum(self._top_speed - motor("full_torque_speed", self._top_speed), 1e-6)
        self._dry_friction = motor("friction", 0.0)
        self._viscous_friction = motor("viscous_friction", 0.0)
        self.stiffness = _HOLDING_STIFFNESS * self._armature
        self.damping = _HOLDING_DAMPING * self._armature
        self.stiffness[self.moved] = layout.per_joint("stiffness", layout.stiffness)
        self.damping[self.moved] = layout.per_joint("damping", layout.damping)

    def place(self, reference: Reference, step: int) -> None:
        """Put the robot in the reference's pose, at the reference's velocity."""
        base = reference.base
        self.position = reference.joint_pos[step, self.mechanism.joints]
        self.velocity = reference.joint_vel[step, self.mechanism.joints]
        wxyz = wxyz_from_matrix(base.rotation[step])
        self.base = np.concatenate([base.position[step], wxyz, base.velocity[step], base.angular_velocity[step]])
        self._qpos[1:8] = self.base[:7]
        self._qpos[self._qpos_index] = self.position
        self._qvel[1:7] = *base.velocity[step], *base.angular_velocity[step] @ base.rotation[step]
        self._qvel[self._qvel_index] = self.velocity
        self.update_poses()

    def drive(self, target: Array) -> None:
        """Run for one period, with each motor's PD loop set to this angle. It may lie beyond the joint's limits."""
        velocity = self.velocity
        torque = self.stiffness * (target - self.position - self.encoder_bias) - self.damping * velocity
        peak = np.where(torque * velocity > 0, self._driving_torque, self._braking_torque)
        peak *= np.minimum(np.maximum((self._top_speed - np.abs(velocity)) / self._speed_taper, 0.0), 1.0)
        friction = self._dry_friction * np.tanh(velocity / _FRICTION_SPEED) + self._viscous_friction * velocity
        self.apply(np.minimum(np.maximum(torque, -peak), peak) - friction)

    @property
    def has_diverged(self) -> bool:
        """MuJoCo then puts the model back in its first pose, and goes on."""
        return bool(self._data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number)

    def update_poses(self) -> None:
        """A step leaves the links' poses as they were before it."""
        mujoco.mj_kinematics(self._model, self._data)

    def link_pose(self, link: int) -> tuple[Array, Array]:
        """The position and (3, 3) rotation of one of the robot's links, in the world."""
        body = self._bodies[self.mechanism.link_body[link]]
        in_body = self.mechanism.link_pose[link]
        rotation = self._data.xmat[body].reshape(3, 3)
        return self._data.xpos[body] + rotation @ in_body[:3, 3], rotation @ in_body[:3, :3]

    def _load(self) -> None:
        super()._load()
        self._model.dof_armature[self._qvel_index] = self._armature
        mujoco.mj_setConst(self._model, self._data)

    def _mjcf(self) -> Element:
        """Policies learn on MuJoCo's default contacts and solver, which are also faster than the driver's."""
        root = super()._mjcf()
        for node in root.iter():
            for name in ("solref", "solimp", "solreflimit", "solimplimit", "tolerance", "impratio", "cone"):
                node.attrib.pop(name, None)
        return root
