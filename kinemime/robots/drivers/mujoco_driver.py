"""MuJoCo behind the driver interface."""

import logging
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.drivers.simulator import FLOOR_INERTIA, FLOOR_REACH, SOLE_THICKNESS, STOP_MARGIN, Simulator
from kinemime.robots.drivers.xml_tree import element
from kinemime.robots.dynamics.spatial import GRAVITY

# By default MuJoCo prints its warnings, and writes them to a file in the working folder.
mujoco.set_mju_user_warning(logging.getLogger(__name__).warning)


class MuJoCoDriver(Simulator):
    def _load(self) -> None:
        model = mujoco.MjModel.from_xml_string(tostring(self._mjcf(), "unicode"))
        data = mujoco.MjData(model)
        self._model = model
        self._data = data
        joints = [model.joint(f"joint{body}") for body in range(1, len(self.mechanism.bodies))]
        self._qpos_index = np.array([joint.qposadr[0] for joint in joints])
        self._qvel_index = np.array([joint.dofadr[0] for joint in joints])
        self._bodies = [model.body(f"body{body}").id for body in range(len(self.mechanism.bodies))]
        self._qpos = data.qpos
        self._qvel = data.qvel
        self._applied = data.qfrc_applied
        self._qpos[self._qpos_index] = self.position
        mujoco.mj_forward(model, data)

    def _step(self, torque: Array, floor_torque: float) -> tuple[float, float]:
        qpos = self._qpos
        qvel = self._qvel
        applied = self._applied
        applied.fill(0.0)
        applied[0] = floor_torque
        applied[self._qvel_index] = torque
        for link, force in self.pushes.items():
            body, middle = self.mechanism.link_centre_of_mass(link)
            body = self._bodies[body]
            point = self._data.xpos[body] + self._data.xmat[body].reshape(3, 3) @ middle
            mujoco.mj_applyFT(self._model, self._data, np.array(force, float), np.zeros(3), point, body, applied)
        mujoco.mj_step(self._model, self._data)
        self.position = qpos[self._qpos_index]
        self.velocity = qvel[self._qvel_index]
        if self.mechanism.stands_free:
            self.base[:7] = qpos[1:8]
            self.base[7:10] = qvel[1:4]
            mujoco.mju_rotVecQuat(self.base[10:], qvel[4:7], qpos[4:8])
        else:
            self._update_fixed_base(qpos[0], qvel[0])
        return qpos[0], qvel[0]

    def _unload(self) -> None:
        del self._qpos, self._qvel, self._applied, self._data, self._model

    def _mjcf(self) -> Element:
        mechanism = self.mechanism
        root = Element("mujoco")
        element(root, "compiler", angle="radian", balanceinertia="true")
        # Some releases scale the solver's tolerance by the mean inertia, which the floor swamps.
        solver = {"tolerance": 1e-12, "impratio": 10, "cone": "elliptic"}
        element(root, "option", timestep=self.period, gravity=(0, 0, -GRAVITY), **solver)
        defaults = element(root, "default")
        stiff_contact = {"solref": (2 * self.period, 1), "solimp": (0.99, 0.999, 0.001)}
        element(defaults, "geom", contype=0, conaffinity=0, friction=self.friction, **stiff_contact)
        element(defaults, "joint", solreflimit=stiff_contact["solref"], solimplimit=stiff_contact["solimp"])
        element(defaults, "pair", condim=1, **stiff_contact)
        world = element(root, "worldbody")
        floor = element(world, "body")
        element(floor, "joint", axis=(0, 1, 0))
        element(floor, "inertial", pos=(0, 0, 0), mass=FLOOR_INERTIA, diaginertia=[FLOOR_INERTIA] * 3)
        base_parent = world if mechanism.stands_free else floor
        nodes = [element(base_parent, "body", name="body0", pos=self.base[:3], quat=self.base[3:7])]
        if mechanism.stands_free:
            element(floor, "geom", type="box", size=(FLOOR_REACH, FLOOR_REACH, 1), pos=(0, 0, -1), contype=1)
            element(nodes[0], "freejoint")
        for index, body in enumerate(mechanism.bodies[1:], 1):
            node = element(nodes[body["parent"]], "body", name=f"body{index}", pos=body["offset"], quat=body["wxyz"])
            stops = body["lower"] + STOP_MARGIN, body["upper"] - STOP_MARGIN
            kind = "slide" if body["slides"] else "hinge"
            element(node, "joint", name=f"joint{index}", type=kind, axis=body["axis"], range=stops)
            nodes.append(node)
        for node, body in zip(nodes, mechanism.bodies, strict=True):
            inertial = {"mass": body["mass"], "diaginertia": body["inertia"]}
            element(node, "inertial", pos=body["centre"], quat=body["principal_wxyz"], **inertial)
        for index, capsule in enumerate(mechanism.capsules):
            shape = {"type": "capsule", "size": capsule["radius"], "fromto": (capsule["start"], capsule["end"])}
            on_floor = int(capsule["meets_floor"])
            element(nodes[capsule["body"]], "geom", name=f"capsule{index}", conaffinity=on_floor, **shape)
        for sole in mechanism.soles:
            centre, size = sole.box(SOLE_THICKNESS)
            element(nodes[sole.body], "geom", type="box", pos=centre, quat=sole.wxyz, size=size / 2, conaffinity=1)
        contact = element(root, "contact")
        for first, second in mechanism.pairs:
            element(contact, "pair", geom1=f"capsule{first}", geom2=f"capsule{second}")
        return root
