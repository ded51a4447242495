"""Movements and URDFs that the robot tests are made of."""

from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.motion.channels import CHANNELS, FLOOR_CONTACTS, REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.motion.target import Target
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import Robot


def movement(seconds, fps=60, **channels):
    """A Target at rest but for the named channels: `left_arm__upper_up=0.3` or `arm__upper_up=np.sin`."""
    time = np.arange(round(seconds * fps)) / fps
    values = np.tile(REST, (len(time), 1))
    for name, value in channels.items():
        columns = [index for index, channel in enumerate(CHANNELS) if channel.endswith(name.replace("__", "."))]
        assert columns, name
        values[:, columns] = np.reshape(value(time) if callable(value) else value, (-1, 1))
    return Target.from_features(time, values)


def arms(upper_forward, upper_up, fore_forward, fore_up):
    return {f"arm__{name}": value for name, value in locals().items()}


def wandering(seconds, seed, fps=60, size=1.0):
    """Every channel swinging at its own pace, with no regard for what a body can do."""
    target, rng = movement(seconds, fps), np.random.default_rng(seed)
    pace, phase = (np.resize(rng.uniform(*ends, FLOOR_CONTACTS), len(REST)) for ends in ((0.5, 6), (0, 6.3)))
    reach = size * np.array([2.2 if "arm" in name or "hand." in name else 0.5 for name in CHANNELS])
    return Target.from_features(target.time, target.values + reach * np.sin(target.time[:, None] * pace + phase))


def walk(pace=1.0, seconds=5.0, fps=60):
    """Steps of a stiff-legged walker, whose foot is still on the floor through each stance."""
    swing, channels = 0.3, {}
    for side, shift in (("left", 0.0), ("right", 0.5)):

        def phase(time, shift=shift):
            return (time * pace + shift) % 1

        def lift(time, phase=phase):
            return np.sin(2 * np.pi * phase(time).clip(0.5)) ** 2

        channels[f"{side}_leg__thigh_forward"] = lambda t, phase=phase, lift=lift: (
            swing * np.cos(2 * np.pi * phase(t)) + 0.1 + 0.4 * lift(t)
        )
        channels[f"{side}_leg__shin_forward"] = lambda t, lift=lift: -0.2 - 0.8 * lift(t)
        channels[f"contacts__{side}"] = lambda t, phase=phase: 1.0 * (phase(t) < 0.52)
        channels[f"{side}_arm__upper_forward"] = lambda t, phase=phase: -0.5 * np.cos(2 * np.pi * phase(t))
    channels["root__x"] = lambda t: swing * (2 * np.floor(2 * pace * t) - np.cos(np.pi * (2 * pace * t % 1)))
    return movement(seconds, fps, **channels)


def later(target, frames):
    return Target(*(rows if rows is None else rows[frames:] for rows in vars(target).values()))


def arm_error(robot, target, motion):
    return arm_error_degrees(mannequin_motion(target.time, target.values), body_motion(robot, motion))


def edited(folder, edit, source="adonis-biped"):
    """The path of a built-in robot's URDF after `edit` has changed its root element."""
    tree = ElementTree.parse(Robot.load(source).urdf)
    edit(tree.getroot())
    tree.write(folder / "edited.urdf")
    return folder / "edited.urdf"


def as_mjcf(source):
    """A built-in robot as MuJoCo itself writes it."""
    import mujoco

    spec = mujoco.MjSpec.from_file(str(Robot.load(source).urdf))
    spec.compiler.fusestatic = False
    spec.worldbody.first_body().add_freejoint()
    spec.compile()
    return spec.to_xml()


def fix(robot, *words):
    for joint in robot.findall("joint"):
        if any(word in joint.get("name") for word in words):
            joint.set("type", "fixed")


def scale(robot, factor, words=("",)):
    """Scale the links whose names hold one of the words, with the joints on them."""
    on_joint = [j for j in robot.findall("joint") if any(word in j.find("parent").get("link") for word in words)]
    for owner in (*on_joint, *(link for link in robot.findall("link") if any(w in link.get("name") for w in words))):
        for element in owner.iter():
            for key in {"xyz", "size", "radius", "length"} & set(element.attrib) if element.tag != "axis" else ():
                element.set(key, _text(factor * np.array(element.get(key).split(), float)))


def disguise(robot, seed):
    """The same machine with meaningless names, shuffled joints, and every link's frame turned at random."""
    rng = np.random.default_rng(seed)
    turns = {link.get("name"): Rotation.from_quat(rng.normal(size=4)) for link in robot.findall("link")}
    turns[robot.find("link").get("name")] = Rotation.from_euler("xz", (90, 90), degrees=True)

    def re_express(origin, before, after):
        xyz, rpy = (np.array(origin.get(key, "0 0 0").split(), float) for key in ("xyz", "rpy"))
        origin.set("xyz", _text(before.inv().apply(xyz)))
        origin.set(
            "rpy",
            _text((before.inv() * Rotation.from_euler("xyz", rpy) * after).as_euler("xyz", suppress_warnings=True)),
        )

    for link in robot.findall("link"):
        for origin in link.iter("origin"):
            re_express(origin, turns[link.get("name")], Rotation.identity())
    for joint in robot.findall("joint"):
        parent, child = (turns[joint.find(role).get("link")] for role in ("parent", "child"))
        re_express(joint.find("origin"), parent, child)
        joint.find("axis").set("xyz", _text(child.inv().apply(np.array(joint.find("axis").get("xyz").split(), float))))
    names = {name: f"part{number}" for number, name in zip(rng.permutation(len(turns)), turns, strict=True)}
    for element in robot.iter():
        key = "name" if element.tag == "link" else "link"
        if key in element.attrib:
            element.set(key, names[element.get(key)])
    for joint in robot.findall("joint"):
        joint.set("name", "j_" + joint.find("child").get("link"))
    robot[:] = [robot[index] for index in rng.permutation(len(robot))]


def _text(values):
    return " ".join(map(repr, np.ravel(values).tolist()))
