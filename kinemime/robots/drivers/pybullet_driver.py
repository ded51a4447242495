"""PyBullet behind the driver interface."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, indent

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.geometry import Array
from kinemime.robots.drivers.simulator import FLOOR_INERTIA, FLOOR_REACH, SOLE_THICKNESS, STOP_MARGIN, Simulator
from kinemime.robots.drivers.xml_tree import element
from kinemime.robots.dynamics.spatial import GRAVITY


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """PyBullet prints its build time from C when imported."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


with _muted_stderr():
    import pybullet


class PyBulletDriver(Simulator):
    def _load(self) -> None:
        mechanism = self.mechanism
        client = pybullet.connect(pybullet.DIRECT)
        self._client = client
        pybullet.setGravity(0, 0, -GRAVITY, client)
        pybullet.setPhysicsEngineParameter(fixedTimeStep=self.period, contactERP=0.4, physicsClientId=client)
        floor = self._floor_urdf()
        if mechanism.stands_free:
            self._floor_id = self._load_urdf(floor, useFixedBase=True)
            base_pose = {"basePosition": self.base[:3], "baseOrientation": np.roll(self.base[3:7], -1)}
            self._robot = self._load_urdf(self._robot_urdf(Element("robot", name="robot")), **base_pose)
        else:
            _joint(floor, "fixed", "floor", "body0", self.base[:3], self.base[3:7])
            self._robot = self._load_urdf(self._robot_urdf(floor), useFixedBase=True)
            self._floor_id = self._robot
        links = range(pybullet.getNumJoints(self._robot, client))
        numbers = {pybullet.getJointInfo(self._robot, link, client)[12].decode(): link for link in links}
        self._links = [numbers.get(f"body{body}", -1) for body in range(len(mechanism.bodies))]
        self._joints = self._links[1:]
        self._reset_joints(mechanism.rest)
        self._set_collision_filters([link for name, link in numbers.items() if name.startswith("sole")])
        self._reset_joints(self.position)
        # PyBullet places the base by the frame of its principal axes of inertia, which it finds for itself.
        self._from_inertial = pybullet.invertTransform(*pybullet.getDynamicsInfo(self._robot, -1, client)[3:5])

    def _reset_joints(self, angles: Array) -> None:
        for joint, angle in zip(self._joints, angles, strict=True):
            pybullet.resetJointState(self._robot, joint, angle, physicsClientId=self._client)

    def _load_urdf(self, description: Element, **options: object) -> int:
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_USE_SELF_COLLISION
        client = {"physicsClientId": self._client}
        with tempfile.TemporaryDirectory() as folder:
            indent(description)  # PyBullet breaks long lines where it pleases
            path = Path(folder) / "model.urdf"
            ElementTree(description).write(path)
            number = pybullet.loadURDF(str(path), flags=flags, **options, **client)
        pybullet.changeDynamics(number, -1, linearDamping=0, angularDamping=0, **client)
        for joint in range(pybullet.getNumJoints(number, **client)):
            # Every joint starts with a motor that holds it still.
            pybullet.setJointMotorControl2(number, joint, pybullet.VELOCITY_CONTROL, force=0, **client)
        return number

    def _set_collision_filters(self, soles: list[int]) -> None:
        mechanism = self.mechanism
        robot = self._robot
        client = self._client
        colliding = {
            frozenset(self._links[body] for body in mechanism.capsules["body"][pair]) for pair in mechanism.pairs
        }
        # Links collide whole. Two with any capsules that overlap at rest would be blown apart.
        colliding = {
            pair
            for pair in colliding
            if not pybullet.getClosestPoints(robot, robot, 0.0, *pair, physicsClientId=client)
        }
        for pair in combinations(self._links + soles, 2):
            pybullet.setCollisionFilterPair(robot, robot, *pair, frozenset(pair) in colliding, client)
        # A contact's friction is the product of its two sides', so the robot slides over itself freely.
        for link in self._links:
            pybullet.changeDynamics(robot, link, lateralFriction=0.1, physicsClientId=client)
        if mechanism.stands_free:
            pybullet.changeDynamics(self._floor_id, 0, lateralFriction=self.friction, physicsClientId=client)
            for link in soles:
                pybullet.changeDynamics(robot, link, lateralFriction=1.0, physicsClientId=client)
            for body in mechanism.capsules["body"][~mechanism.capsules["meets_floor"]]:
                pybullet.setCollisionFilterPair(robot, self._floor_id, self._links[body], 0, False, client)

    def _step(self, torque: Array, floor_torque: float) -> tuple[float, float]:
        robot = self._robot
        floor = self._floor_id
        client = self._client
        mode = pybullet.TORQUE_CONTROL
        pybullet.setJointMotorControlArray(robot, self._joints, mode, forces=torque.tolist(), physicsClientId=client)
        pybullet.setJointMotorControl2(floor, 0, mode, force=floor_torque, physicsClientId=client)
        for link, force in self.pushes.items():
            body, middle = self.mechanism.link_centre_of_mass(link)
            pybullet.applyExternalForce(
                robot, self._links[body], force, self._world_point(body, middle), pybullet.WORLD_FRAME, client
            )
        pybullet.stepSimulation(client)
        states = pybullet.getJointStates(robot, self._joints, client)
        self.position = np.array([s[0] for s in states])
        self.velocity = np.array([s[1] for s in states])
        angle, rate = pybullet.getJointState(floor, 0, client)[:2]
        if self.mechanism.stands_free:
            centre, orientation = pybullet.getBasePositionAndOrientation(robot, client)
            (x, y, z), (qx, qy, qz, qw) = pybullet.multiplyTransforms(centre, orientation, *self._from_inertial)
            (vx, vy, vz), (wx, wy, wz) = pybullet.getBaseVelocity(robot, client)
            dx = x - centre[0]
            dy = y - centre[1]
            dz = z - centre[2]
            velocity = vx + wy * dz - wz * dy, vy + wz * dx - wx * dz, vz + wx * dy - wy * dx
            self.base[:] = x, y, z, qw, qx, qy, qz, *velocity, wx, wy, wz
        else:
            self._update_fixed_base(angle, rate)
        return angle, rate

    def _world_point(self, body: int, point: Array) -> tuple[float, ...]:
        """Where a point of a body is in the world."""
        link = self._links[body]
        if link < 0:
            frame = self.base[:3], np.roll(self.base[3:7], -1)
        else:
            frame = pybullet.getLinkState(self._robot, link, 0, True, self._client)[4:6]
        return pybullet.multiplyTransforms(*frame, point, (0, 0, 0, 1))[0]

    def _unload(self) -> None:
        pybullet.disconnect(self._client)

    def _floor_urdf(self) -> Element:
        root = Element("robot", name="world")
        _link(root, "ground", 0.0, np.zeros(3))
        floor = _link(root, "floor", FLOOR_INERTIA, np.full(3, FLOOR_INERTIA))
        element(_joint(root, "continuous", "ground", "floor", np.zeros(3), (1, 0, 0, 0)), "axis", xyz=(0, 1, 0))
        if self.mechanism.stands_free:
            _collision(floor, "box", (0, 0, -1), (0, 0, 0), size=(2 * FLOOR_REACH, 2 * FLOOR_REACH, 2))
        return root

    def _robot_urdf(self, root: Element) -> Element:
        links = []
        for index, body in enumerate(self.mechanism.bodies):
            links.append(
                _link(root, f"body{index}", body["mass"], body["inertia"], body["centre"], body["principal_wxyz"])
            )
            if index:
                kind = "prismatic" if body["slides"] else "revolute"
                joint = _joint(root, kind, f"body{body['parent']}", f"body{index}", body["offset"], body["wxyz"])
                element(joint, "axis", xyz=body["axis"])
                stops = {"lower": body["lower"] + STOP_MARGIN, "upper": body["upper"] - STOP_MARGIN}
                element(joint, "limit", effort=body["effort"], velocity=body["speed"], **stops)
        for capsule in self.mechanism.capsules:
            along = capsule["end"] - capsule["start"]
            x, y, z = along
            orientation = 0.0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
            size = {"radius": capsule["radius"], "length": np.linalg.norm(along)}
            _collision(links[capsule["body"]], "capsule", capsule["start"] + along / 2, orientation, **size)
        for index, sole in enumerate(self.mechanism.soles):
            # A link of its own, since PyBullet chooses what collides link by link.
            centre, box = sole.box(SOLE_THICKNESS)
            _collision(_link(root, f"sole{index}", 1e-6, np.full(3, 1e-9)), "box", (0, 0, 0), (0, 0, 0), size=box)
            _joint(root, "fixed", f"body{sole.body}", f"sole{index}", centre, sole.wxyz)
        return root


def _rpy(wxyz: ArrayLike) -> tuple[float, ...]:
    """PyBullet's own conversion rounds pitches near a right angle. This one is exact there too."""
    w, x, y, z = np.asarray(wxyz, float)
    total = np.arctan2(z + x, w - y)
    difference = np.arctan2(z - x, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, z - x), np.hypot(w - y, z + x)) - np.pi / 2
    return total - difference, pitch, total + difference


def _link(
    root: Element, name: str, mass: float, inertia: Array, centre: ArrayLike = (0, 0, 0), wxyz: ArrayLike = (1, 0, 0, 0)
) -> Element:
    link = element(root, "link", name=name)
    inertial = element(link, "inertial")
    element(inertial, "origin", xyz=centre, rpy=_rpy(wxyz))
    element(inertial, "mass", value=mass)
    element(inertial, "inertia", ixx=inertia[0], iyy=inertia[1], izz=inertia[2], ixy=0, ixz=0, iyz=0)
    return link


def _joint(root: Element, kind: str, parent: str, child: str, offset: ArrayLike, wxyz: ArrayLike) -> Element:
    joint = element(root, "joint", name=f"to_{child}", type=kind)
    element(joint, "parent", link=parent)
    element(joint, "child", link=child)
    element(joint, "origin", xyz=offset, rpy=_rpy(wxyz))
    return joint


def _collision(link: Element, kind: str, centre: ArrayLike, rpy: ArrayLike, **size: ArrayLike) -> None:
    collision = element(link, "collision")
    element(collision, "origin", xyz=centre, rpy=rpy)
    element(element(collision, "geometry"), kind, **size)
