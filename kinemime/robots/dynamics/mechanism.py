"""A robot as a tree of rigid bodies: the base, and one for each joint. The controller and the simulators share it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import matrix_from_wxyz, wxyz_from_matrix
from kinemime.common.geometry import Array
from kinemime.common.records import Record, Records
from kinemime.robots.robot import Robot
from kinemime.robots.robot.anatomy import Frame
from kinemime.robots.robot.tree import transformed

LOAD_INERTIA = 1e-3  # kg·m² for each kilogram in a hand
_MIN_MASS = 0.01  # kg
_UNLIMITED = 1e4  # stands for an infinite limit


class Body(Record):
    """A rigid body, and the joint that attaches it to its parent."""

    parent: int
    offset: Annotated[Array, 3]  # m: the body's frame in its parent's, with the joint at zero
    wxyz: Annotated[Array, 4]
    axis: Annotated[Array, 3]  # of the joint, in the body's frame
    slides: int  # whether the joint is prismatic
    lower: float  # rad
    upper: float  # rad
    speed: float  # rad/s: the joint's limit
    effort: float  # N·m: the joint's limit
    mass: float  # kg
    centre: Annotated[Array, 3]  # m: of mass, in the body's frame
    principal_wxyz: Annotated[Array, 4]
    inertia: Annotated[Array, 3]  # kg·m², about the principal axes


class CollisionCapsule(Record):
    """In metres, in the frame of its body."""

    body: int
    start: Annotated[Array, 3]
    end: Annotated[Array, 3]
    radius: float
    meets_floor: bool  # whether it collides with the floor


class _LinkInertia(NamedTuple):
    """A link or a payload, in the frame of the body that it is a part of."""

    body: int
    mass: float
    centre: Array
    inertia: Array  # (3, 3), about the centre


def rotor_inertia(effort: float) -> float:
    """The reflected inertia, in kg·m², of a geared motor with this torque limit in N·m. URDFs do not give it."""
    return 0.002 + 1e-4 * min(effort, 300)


@dataclass(frozen=True, eq=False)
class Sole:
    body: int
    centre: Array  # m: on the underside, in the body's frame
    wxyz: Array  # x towards the toes, z up
    size: Array  # m: length and width

    def box(self, thickness: float) -> tuple[Array, Array]:
        """The centre and edges of a plate with this underside."""
        return self.centre + matrix_from_wxyz(self.wxyz)[:, 2] * thickness / 2, np.array([*self.size, thickness])


@dataclass(frozen=True, eq=False)
class Mechanism:
    """Bodies come after their parents, and joint `j` moves body `j + 1`. That order may differ from the URDF's."""

    robot: Robot
    joints: NDArray[np.int64]  # each joint's index in the robot
    link_body: NDArray[np.int64]  # the body that each of the robot's links is a part of
    link_pose: Array  # (links, 4, 4), in that body's frame
    bodies: Records[Body]

    @classmethod
    def of(
        cls, robot: Robot, *, rotors: bool = True, mass_scale: float = 1.0, payload: float | Array = 0.0
    ) -> "Mechanism":
        """Links that fixed joints connect become one body. `payload` is kg in each hand, or (left, right)."""
        robot = robot.mounted
        links = np.flatnonzero(robot.link_joint >= 0)
        joints = robot.link_joint[links]
        zero = robot.link_poses(np.zeros(len(joints)))
        link_body = np.searchsorted([0, *links], robot.body)
        link_pose = np.linalg.inv(zero[robot.body]) @ zero
        bodies = Body.zeros(len(joints) + 1)
        moved = bodies[1:]
        origin = link_pose[robot.parent[links]] @ robot.origin[links]
        moved["parent"] = link_body[robot.parent[links]]
        moved["offset"] = origin[:, :3, 3]
        moved["wxyz"] = wxyz_from_matrix(origin[:, :3, :3])
        moved["axis"] = robot.axis[joints]
        moved["slides"] = robot.prismatic[joints]
        for key, limit in {"lower": robot.lower, "upper": robot.upper, "speed": robot.velocity}.items():
            moved[key] = np.clip(limit[joints], -_UNLIMITED, _UNLIMITED)
        moved["effort"] = np.minimum(robot.effort[joints], _UNLIMITED)

        rotations = link_pose[:, :3, :3]
        inertias = rotations @ robot.inertia @ rotations.transpose(0, 2, 1) * mass_scale
        centres = transformed(link_pose, robot.centre_of_mass)
        parts = list(map(_LinkInertia, link_body, robot.mass * mass_scale, centres, inertias))
        for arm, load in zip(robot.anatomy.arms, np.broadcast_to(payload, 2), strict=True):
            if arm:
                palm = transformed(link_pose[arm.tip.link], arm.tip.position)
                parts.append(_LinkInertia(link_body[arm.tip.link], load, palm, np.eye(3) * load * LOAD_INERTIA))
        for index, body in enumerate(bodies):
            rotor = rotor_inertia(body["effort"]) if rotors else 0.0
            _set_inertia(body, [part for part in parts if part.body == index], rotor)
        return cls(robot, joints, link_body, link_pose, bodies)

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(self.robot.joint_names[joint] for joint in self.joints)

    @property
    def rest(self) -> Array:
        """The rest pose, in radians, in the mechanism's joint order."""
        return self.robot.rest[self.joints]

    @property
    def stands_free(self) -> bool:
        """Whether it has a floating base, and so has to balance."""
        return self.robot.anatomy.floating

    def bodies_of(self, joints: tuple[int, ...]) -> NDArray[np.int64]:
        """The bodies that these joints of the robot move."""
        return self.link_body[self.robot.joint_link[list(joints)]]

    def frame(self, frame: Frame) -> tuple[int, Array, Array]:
        """A frame of the robot's anatomy: its body, and its position and wxyz there."""
        pose = self.link_pose[frame.link]
        wxyz = wxyz_from_matrix(pose[:3, :3] @ frame.axes)
        return int(self.link_body[frame.link]), transformed(pose, frame.position), wxyz

    def link_centre_of_mass(self, link_name: str) -> tuple[int, Array]:
        """A link's body, and the link's centre of mass there."""
        link = self.robot.link_index(link_name)
        return int(self.link_body[link]), transformed(self.link_pose[link], self.robot.centre_of_mass[link])

    @cached_property
    def soles(self) -> tuple[Sole, ...]:
        legs = self.robot.anatomy.legs if self.stands_free else ()
        return tuple(Sole(*self.frame(leg.tip), leg.tip_size[:2]) for leg in legs)

    @cached_property
    def capsules(self) -> Records[CollisionCapsule]:
        robot = self.robot
        capsules = CollisionCapsule.zeros(len(robot.capsules))
        standing = robot.link_poses(robot.rest, *robot.rest_root)
        for row, capsule in zip(capsules, robot.capsules, strict=True):
            ends = np.array([capsule.start, capsule.end])
            if np.linalg.norm(ends[1] - ends[0]) < 1e-4:
                ends[1, 2] += 2e-4  # engines want a direction, even of a sphere
            row["body"] = self.link_body[capsule.link]
            row["radius"] = capsule.radius
            row["start"], row["end"] = transformed(self.link_pose[capsule.link], ends)
            # A robot stands on its soles. Capsules fitted around its feet may stick out below them.
            clearance = transformed(standing[capsule.link], ends)[:, 2].min() - capsule.radius
            row["meets_floor"] = self.stands_free and clearance > 0.05
        return capsules

    @cached_property
    def pairs(self) -> NDArray[np.int64]:
        """(pairs, 2): the capsules that can collide, less neighbours whose capsules nearly touch at rest."""
        robot = self.robot
        links = np.array([capsule.link for capsule in robot.capsules], np.int64)
        true_gaps = np.full((len(robot.link_names),) * 2, np.inf)
        np.minimum.at(true_gaps, tuple(robot.collision_model["hull_link"][robot.hull_pairs].T), robot.rest_distances)
        true_gaps = np.minimum(true_gaps, true_gaps.T)
        pairs = np.argwhere(np.triu(np.isfinite(true_gaps[np.ix_(links, links)])))
        ends = np.array([(capsule.start, capsule.end) for capsule in robot.capsules]).reshape(-1, 2, 3)
        ends = transformed(robot.link_poses(robot.rest)[links, None], ends)
        points = np.linspace(ends[:, 0], ends[:, 1], 12, axis=1)
        distances = np.linalg.norm(points[pairs[:, 0], :, None] - points[pairs[:, 1], None], axis=-1)
        gaps = distances.min(axis=(1, 2), initial=np.inf) - self.capsules["radius"][pairs].sum(axis=1)
        return pairs[gaps > np.maximum(np.minimum(true_gaps[tuple(links[pairs].T)] - 0.005, 0.04), 0.0)]


def _set_inertia(body: Body, parts: list[_LinkInertia], rotor: float) -> None:
    """Combine the parts by the parallel-axis theorem."""
    masses = np.array([part.mass for part in parts])
    centres = np.array([part.centre for part in parts])
    inertias = np.array([part.inertia for part in parts])
    body["mass"] = max(masses.sum(), _MIN_MASS)
    body["centre"] = masses @ centres / body["mass"]
    second_moment = (masses * (centres - body["centre"]).T) @ (centres - body["centre"])
    # PyBullet has no rotor inertia, so every model carries it in the link.
    moments, axes = np.linalg.eigh(inertias.sum(axis=0) + (np.trace(second_moment) + rotor) * np.eye(3) - second_moment)
    moments = np.maximum(moments, 1e-9)
    body["inertia"] = (*moments[:2], min(moments[2], moments[:2].sum()))
    body["principal_wxyz"] = wxyz_from_matrix(axes * np.linalg.det(axes))
