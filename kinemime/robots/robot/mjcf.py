"""An MJCF model as a URDF. MuJoCo compiles it, so defaults, includes and frames mean what they mean there.

Bodies and joints keep their names, their order and their frames, and a joint's position is its `qpos`.
"""

from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.robot.mjcf_compiling import PLACEHOLDER_SIZE, compile_mjcf
from kinemime.robots.robot.robot_cache import cached_stl
from kinemime.robots.robot.shapes import GREY, Shape
from kinemime.robots.robot.urdf_values import UrdfError
from kinemime.robots.robot.urdf_writing import add_joint, add_origin, add_shape, pose_of, text

# MJCF has no speed limits. Humanoids' motors reach from 5 to 40 rad/s.
_HINGE_SPEED = 12.0
_SLIDE_SPEED = 1.0
_KNEE_EFFORT = 3.5  # N·m for each kilogram of mass and metre of height
_ENDLESS_SLIDE = 100.0  # metres: a URDF's prismatic joint needs limits
_HIDDEN_GROUP = 3  # MuJoCo's viewer hides the geoms of this group and above
_MUJOCO_GREY = (0.5, 0.5, 0.5, 1.0)
_FREE, _BALL, _SLIDE, _HINGE = range(4)  # mjtJoint
_SPHERE, _CAPSULE, _ELLIPSOID, _CYLINDER, _BOX, _MESH = range(2, 8)  # mjtGeom


class _Axis(NamedTuple):
    """A hinge or a slide, or a third of a ball joint."""

    joint: int
    name: str
    direction: Array


class _Mount(NamedTuple):
    """The link that holds a body's mass and shapes, and the body's (4, 4) frame in it."""

    link: str
    pose: Array


def urdf_from_mjcf(path: Path) -> tuple[Element, list[str]]:
    """The URDF of the model's robot, and notes on what a URDF cannot say. A missing mesh gets an empty file name."""
    converter = _Converter(*compile_mjcf(path))
    return converter.robot, converter.notes()


class _Converter:
    def __init__(self, model: mujoco.MjModel, missing: dict[str, str]) -> None:
        self._model = model
        self._missing = missing
        self._mounts: dict[int, _Mount] = {}
        self._joints: dict[int, Element] = {}
        self._taken = {model.body(body).name for body in range(model.nbody)}
        self._meshes: dict[int, Path] = {}
        name = model.names.split(b"\0")[0].decode()
        self.robot = Element("robot", name="" if name == "MuJoCo Model" else name)
        tops = self._top_bodies()
        is_base = len(tops) == 1 and (self._moves_freely(tops[0]) or self._stands_fixed(tops[0]))
        if not is_base:
            SubElement(self.robot, "link", name="world")
            self._mounts[0] = _Mount("world", np.eye(4))
        for body in np.flatnonzero(np.isin(model.body_rootid, tops)).tolist():
            name = model.body(body).name or self._new_name(f"body{body}")
            self._mounts[body] = _Mount(name, np.eye(4)) if is_base and body in tops else self._attach(body, name)
            link = SubElement(self.robot, "link", name=self._mounts[body].link)
            self._add_inertial(link, body)
            for geom in np.flatnonzero(model.geom_bodyid == body).tolist():
                self._add_geom(link, geom, self._mounts[body].pose)
        self._add_mimics()
        self._unlimited = self.robot.findall("joint/limit[@effort='0']")
        self._assumed_effort = self._ample_effort()
        for limit in self._unlimited:
            limit.set("effort", text(self._assumed_effort))
            limit.set("effort_is_assumed", "true")

    def notes(self) -> list[str]:
        model = self._model
        notes = [f"MJCF has no speed limits: {_HINGE_SPEED:g} rad/s is assumed."]
        if self._unlimited:
            notes.append(f"No effort limit on {len(self._unlimited)} joints: {self._assumed_effort:g} N·m is assumed.")
        if balls := [model.joint(joint).name for joint in self._joints if model.jnt_type[joint] == _BALL]:
            notes.append(f"Each ball joint, such as {balls[0]}, is read as three hinges.")
        is_linear = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & ~model.eq_data[:, 2:5].any(axis=1)
        if count := int((model.eq_active0.astype(bool) & ~is_linear).sum()):
            notes.append(f"{count} equality constraints are no plain gears, so their linkages are not kept closed.")
        return notes

    def _top_bodies(self) -> list[int]:
        """The robot among a scene's bodies: the one with the most joints, or if that is fixed, all that are fixed."""
        model = self._model
        counts = np.bincount(model.body_rootid[model.jnt_bodyid], minlength=model.nbody)
        if not counts.any():
            raise UrdfError("this MJCF has no joints. Give the robot's own file, or a scene that includes it.")
        largest = int(counts.argmax())
        if self._moves_freely(largest):
            return [largest]
        return [body for body in np.flatnonzero(counts).tolist() if not self._moves_freely(body)]

    def _moves_freely(self, body: int) -> bool:
        """Whether a top body's joints only free the base, as a free joint or a wheeled base's two slides do."""
        kinds = self._model.jnt_type[self._model.jnt_bodyid == body].tolist()
        return _FREE in kinds or kinds.count(_SLIDE) >= 2

    def _stands_fixed(self, body: int) -> bool:
        return self._model.body_jntnum[body] == 0 and abs(self._model.body_quat[body, 0]) > 1 - 1e-9

    def _new_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _axes(self, body: int) -> list[_Axis]:
        model = self._model
        axes = []
        for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
            name = model.joint(joint).name or f"joint{joint}"
            if model.jnt_type[joint] == _BALL:
                axes += [_Axis(joint, f"{name}_{letter}", row) for letter, row in zip("xyz", np.eye(3), strict=True)]
            else:
                axes.append(_Axis(joint, name, model.jnt_axis[joint]))
        return axes

    def _attach(self, body: int, name: str) -> _Mount:
        """A URDF's link has one joint, at its origin. A body with more, or with one elsewhere, takes further links."""
        model = self._model
        parent, pose = self._mounts[model.body_parentid[body]]
        pose = pose @ pose_of(model.body_pos[body], model.body_quat[body])
        axes = self._axes(body)
        if not axes:
            add_joint(self.robot, f"{name}_fixed", "fixed", parent, name, pose)
            return _Mount(name, np.eye(4))
        for axis in axes:
            anchor = model.jnt_pos[axis.joint]
            link = name if axis is axes[-1] and not anchor.any() else self._new_name(f"{axis.name}_link")
            self._add_movable(axis, parent, link, pose @ pose_of(anchor))
            if axis is not axes[-1]:
                SubElement(self.robot, "link", name=link)
            parent = link
            pose = pose_of(-anchor)
        if parent != name:
            SubElement(self.robot, "link", name=name)
            add_joint(self.robot, f"{name}_fixed", "fixed", parent, name, pose)
        return _Mount(parent, pose)

    def _add_movable(self, axis: _Axis, parent: str, child: str, pose: Array) -> None:
        model = self._model
        kind = model.jnt_type[axis.joint]
        is_limited = model.jnt_limited[axis.joint]
        lower, upper = model.jnt_range[axis.joint] if is_limited else (-_ENDLESS_SLIDE, _ENDLESS_SLIDE)
        # The model is drawn with each joint at its `ref`, and a URDF with each at zero.
        reference = 0.0 if kind == _BALL else model.qpos0[model.jnt_qposadr[axis.joint]]
        if kind == _SLIDE:
            pose = pose @ pose_of(-reference * axis.direction)
        else:
            pose = pose @ pose_of((0, 0, 0), (np.cos(reference / 2), *(-np.sin(reference / 2) * axis.direction)))
        urdf_type = "prismatic" if kind == _SLIDE else "revolute" if is_limited else "continuous"
        joint = add_joint(self.robot, axis.name, urdf_type, parent, child, pose)
        SubElement(joint, "axis", xyz=text(axis.direction))
        limits = {"effort": self._effort(axis.joint), "velocity": _SLIDE_SPEED if kind == _SLIDE else _HINGE_SPEED}
        if urdf_type != "continuous":
            limits |= {"lower": -upper if kind == _BALL else lower, "upper": upper}
        SubElement(joint, "limit", {key: text(value) for key, value in limits.items()})
        self._joints[axis.joint] = joint

    def _effort(self, joint: int) -> float:
        """The most that the joint's actuators can exert, or 0 if nothing limits them."""
        model = self._model
        if model.jnt_actfrclimited[joint]:  # beside such a limit, motors are often mere placeholders
            return float(np.abs(model.jnt_actfrcrange[joint]).max())
        on_joint = (model.actuator_trnid[:, 0] == joint) & (model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT))
        forces = []
        for actuator in map(model.actuator, np.flatnonzero(on_joint)):
            force = np.abs(actuator.forcerange).max() if actuator.forcelimited[0] else np.inf
            if actuator.ctrllimited[0] and actuator.biastype[0] == int(mujoco.mjtBias.mjBIAS_NONE):  # a plain motor
                force = min(force, np.abs(actuator.ctrlrange * actuator.gainprm[0]).max())
            forces.append(force * np.abs(actuator.gear).max())
        effort = max(forces, default=np.inf)
        return float(effort) if np.isfinite(effort) else 0.0

    def _ample_effort(self) -> float:
        """In N·m, for joints that the model leaves unlimited: what the knee of a humanoid of this size has."""
        bodies = [body for body in self._mounts if body]
        data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, data)
        height = np.ptp(data.xpos[bodies], axis=0).max()
        return float(f"{_KNEE_EFFORT * self._model.body_mass[bodies].sum() * height:.2g}")

    def _add_mimics(self) -> None:
        """A joint equality says that `first - its ref = offset + multiplier * (second - its ref)`."""
        model = self._model
        for equality in np.flatnonzero((model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & model.eq_active0.astype(bool)):
            joints = [model.eq_obj1id[equality], model.eq_obj2id[equality]]
            offset, multiplier = model.eq_data[equality, :2]
            if not set(joints) <= self._joints.keys() or self._joints[joints[0]].find("mimic") is not None:
                continue
            follower, leader = (self._joints[joint] for joint in joints)
            offset += model.qpos0[model.jnt_qposadr[joints]] @ (1, -multiplier)
            SubElement(follower, "mimic", joint=leader.attrib["name"], multiplier=text(multiplier), offset=text(offset))
            efforts = [self._effort(joint) for joint in joints]
            if multiplier:  # a gear passes its motor's torque on
                follower.findall("limit")[0].set("effort", text(efforts[0] or efforts[1] / abs(multiplier)))
                leader.findall("limit")[0].set("effort", text(efforts[1] or efforts[0] * abs(multiplier)))

    def _add_inertial(self, link: Element, body: int) -> None:
        model = self._model
        inertial = SubElement(link, "inertial")
        add_origin(inertial, self._mounts[body].pose @ pose_of(model.body_ipos[body], model.body_iquat[body]))
        SubElement(inertial, "mass", value=text(model.body_mass[body]))
        ixx, iyy, izz = map(text, model.body_inertia[body])
        SubElement(inertial, "inertia", ixx=ixx, iyy=iyy, izz=izz, ixy="0", ixz="0", iyz="0")

    def _add_geom(self, link: Element, geom: int, body_pose: Array) -> None:
        model = self._model
        in_pair = geom in model.pair_geom1 or geom in model.pair_geom2
        collides = model.geom_contype[geom] or model.geom_conaffinity[geom] or in_pair
        shape = self._shape(geom, body_pose @ pose_of(model.geom_pos[geom], model.geom_quat[geom]))
        if shape is None:
            return
        # Where a body has shapes only to be seen, those that collide are a coarser copy of them.
        is_only_seen = (model.geom_contype == 0) & (model.geom_conaffinity == 0) & (model.geom_group < _HIDDEN_GROUP)
        is_only_seen &= model.geom_bodyid == model.geom_bodyid[geom]
        if is_only_seen[geom] or (model.geom_group[geom] < _HIDDEN_GROUP and not is_only_seen.any()):
            add_shape(link, "visual", shape)
        if collides:
            add_shape(link, "collision", shape)

    def _shape(self, geom: int, pose: Array) -> Shape | None:
        model = self._model
        kind = model.geom_type[geom]
        size = model.geom_size[geom]
        colour = self._colour(geom)
        if kind == _MESH and model.mesh(model.geom_dataid[geom]).name in self._missing:
            return Shape(0, "mesh", (1, 1, 1), pose, name=self._missing[model.mesh(model.geom_dataid[geom]).name])
        if model.geom_rbound[geom] < 2 * PLACEHOLDER_SIZE:  # a plane, or a shape that was fitted to a missing mesh
            return None
        if kind == _MESH:
            return Shape(0, "mesh", (1, 1, 1), pose, colour, self._mesh_file(model.geom_dataid[geom]))
        if kind == _ELLIPSOID:
            vertices, faces = Shape(0, "sphere", (1.0,), np.eye(4)).triangles()
            return Shape(0, "mesh", (1, 1, 1), pose, colour, cached_stl((vertices * size)[faces]))
        if kind == _SPHERE:
            return Shape(0, "sphere", (size[0],), pose, colour)
        if kind in (_CAPSULE, _CYLINDER):
            return Shape(0, "capsule" if kind == _CAPSULE else "cylinder", (size[0], 2 * size[1]), pose, colour)
        return Shape(0, "box", tuple(2 * size), pose, colour) if kind == _BOX else None

    def _colour(self, geom: int) -> tuple[float, float, float, float]:
        """A geom's own colour goes before its material's."""
        model = self._model
        rgba = model.geom_rgba[geom]
        if np.array_equal(rgba, _MUJOCO_GREY):
            rgba = model.mat_rgba[model.geom_matid[geom]] if model.geom_matid[geom] >= 0 else GREY
        red, green, blue, alpha = map(float, rgba)
        return red, green, blue, alpha

    def _mesh_file(self, mesh: int) -> Path:
        """The mesh as compiled: scaled, and moved into the frame of the geoms that use it."""
        if mesh not in self._meshes:
            model = self._model
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            self._meshes[mesh] = cached_stl(model.mesh_vert[model.mesh_vertadr[mesh] + faces])
        return self._meshes[mesh]
