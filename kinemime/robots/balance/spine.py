"""The waist and neck modules, which hold the trunk and the head in space when what carries them tilts or is pushed.

Each passes the next how far its own link is off. Gravity and the support's acceleration reach them through the
rigid-body model, joint by joint.
"""

from collections import deque

import numpy as np

from kinemime.motion.compiled import kernel
from kinemime.motion.geometry import Array, add, compose, dot, inverse, rotate, rotation_vector, scaled
from kinemime.robots.balance.dec import MODULE, resisted
from kinemime.robots.control.dynamics import BASE, Dynamics
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.servo import LEAD
from kinemime.robots.control.spatial import Records, put_vector, quaternion, vector
from kinemime.robots.drivers.driver import State
from kinemime.robots.tree import Indices


class Spine:
    def __init__(self, mechanism: Mechanism, period: float, delay: float) -> None:
        anatomy = mechanism.robot.anatomy
        self._bodies = mechanism.bodies_of((*anatomy.trunk_joints, *anatomy.neck_joints))
        self._modules = np.zeros(len(self._bodies), MODULE)
        self._modules["contact"], self._modules["contact_seconds"] = (0.8, 0.2), 0.08
        self._period, self._upright, self._off = period, mechanism.robot.rest_root[1], np.zeros(3)
        self._sensed: deque[State] = deque(maxlen=1 + round(delay / period))

    def base_off(self, state: State) -> Array:
        """The rotation by which a fixed base is off upright, as the inertial sensor tells it after the delay."""
        self._sensed.append(state)
        _tilt(self._sensed[0].base_wxyz, self._sensed[0].gyroscope, self._upright, self._off)
        return self._off

    def level(self, dynamics: Dynamics, servos: Records, angles: Array, pelvis_off: Array, goal: Array) -> None:
        """Turn the goals against the rotation, in the world, by which the pelvis is off."""
        _level(dynamics.frames, self._bodies, servos, angles, pelvis_off, goal)

    def feel(self, servos: Records, rates: Array, last_accelerations: Array) -> None:
        """Have each servo cancel the contact force that its module estimates."""
        _feel(self._bodies, self._modules, servos, rates, last_accelerations, self._period)


@kernel
def _tilt(wxyz: Array, gyroscope: Array, upright: Array, off: Array) -> None:
    turn = quaternion(wxyz)
    now = rotation_vector(compose(turn, inverse(quaternion(upright))))
    # A real sensor's heading drifts, so only its tilt is used.
    roll, pitch, _ = add(now, scaled(rotate(turn, vector(gyroscope)), LEAD))
    put_vector(off, (roll, pitch, 0.0))


@kernel
def _level(frames: Records, bodies: Indices, servos: Records, angles: Array, pelvis_off: Array, goal: Array) -> None:
    off = vector(pelvis_off)
    for body in bodies:
        axis = vector(frames[body].screw)
        correction = -dot(axis, off)
        goal[body - 1] += correction
        off = add(off, scaled(axis, correction + angles[body - 1] - servos[body - 1].position))


@kernel
def _feel(bodies: Indices, modules: Records, servos: Records, rates: Array, last: Array, period: float) -> None:
    for index in range(len(bodies)):
        joint = bodies[index] - 1
        modules[index].last_acceleration = last[BASE + 1 + joint]
        servos[joint].resisting = resisted(modules[index], rates[joint], 30.0, period)
