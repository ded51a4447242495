"""placo and mink on the retargeter's task: torso, head, arm directions, hands, and a legged robot's pelvis and feet.

They are handed each frame's goals ready made, from a motion that is known to be feasible, and take one step a frame.
"""

import json
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from kinemime.common.batch_geometry import wxyz_from_matrix
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.robot import Robot


def write_urdf(robot: Robot, folder: Path) -> Path:
    """The robot with nothing to draw, and with the same small convex hulls for its meshes that we use."""
    import trimesh

    tree = ElementTree.parse(robot.urdf)
    for link in tree.findall("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
        index = robot.link_index(link.get("name"))
        hulls = [h for h, shape in enumerate(robot.collision_shapes) if shape.link == index and shape.mesh]
        for collision, hull in zip(link.findall("collision/geometry/mesh/../.."), hulls, strict=True):
            points = robot.collision_model["points"][slice(*robot.collision_model["hull_span"][hull])]
            trimesh.convex.convex_hull(points).export(folder / f"{hull}.stl")
            collision.clear()
            geometry = ElementTree.SubElement(collision, "geometry")
            ElementTree.SubElement(geometry, "mesh", filename=str(folder / f"{hull}.stl"))
    for extension in tree.findall("mujoco"):
        tree.getroot().remove(extension)
    compiler = {"fusestatic": "false", "strippath": "false", "balanceinertia": "true"}
    ElementTree.SubElement(ElementTree.SubElement(tree.getroot(), "mujoco"), "compiler", compiler)
    tree.write(folder / "robot.urdf")
    return folder / "robot.urdf"


def _goals(robot: Robot, motion: RobotMotion) -> list[tuple[str, bool, float, np.ndarray]]:
    """Each link's name, whether its position counts, its weight, and its (frames, 4, 4) poses."""
    anatomy = robot.anatomy
    poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
    links = {anatomy.head.link: (False, 1.0), anatomy.torso.link: (False, 3.0)}
    for arm in anatomy.arms:
        links |= {
            robot.parent[arm.middle.link]: (False, 1.0),
            arm.middle.link: (False, 1.0),
            arm.tip.link: (False, 0.3),
        }
    if anatomy.floating:
        links |= {anatomy.pelvis.link: (True, 3.0)} | {leg.tip.link: (True, 30.0) for leg in anatomy.legs}
    return [(robot.link_names[link], *how, poses[:, link].copy()) for link, how in links.items()]


def run_placo(robot: Robot, urdf: Path, motion: RobotMotion, avoid: bool) -> tuple[float, np.ndarray]:
    """Seconds a frame, and the joints' positions."""
    import placo

    pairs = robot.link_pairs[np.isin(robot.link_pairs, [shape.link for shape in robot.collision_shapes]).all(axis=1)]
    (urdf.parent / "collisions.json").write_text(json.dumps(np.array(robot.link_names)[pairs].tolist()))
    model = placo.RobotWrapper(str(urdf), 0 if avoid else placo.Flags.ignore_collisions)
    for name, angle in zip(robot.joint_names, motion.joint_pos[0], strict=True):
        model.set_joint(name, angle)
    model.set_T_world_fbase(robot.link_poses(motion.joint_pos[0], motion.root_pos[0], motion.root_wxyz[0])[0])
    model.update_kinematics()
    solver = placo.KinematicsSolver(model)
    solver.dt = 1 / motion.fps
    solver.mask_fbase(not robot.anatomy.floating)
    solver.enable_joint_limits(True)
    solver.enable_velocity_limits(True)
    solver.add_regularization_task(1e-4)
    if avoid:
        constraint = solver.add_avoid_self_collisions_constraint()
        constraint.self_collisions_margin = 0.002
        constraint.self_collisions_trigger = 0.02
        constraint.configure("avoid", "soft", 1e3)
    tasks = []
    for name, placed, weight, poses in _goals(robot, motion):
        goals = poses if placed else np.ascontiguousarray(poses[:, :3, :3])
        task = solver.add_frame_task(name, goals[0]) if placed else solver.add_orientation_task(name, goals[0])
        task.configure(name, "soft", *[weight] * (1 + placed))
        tasks.append((task, "T_world_frame" if placed else "R_world_frame", goals))
    states = []
    started = time.process_time()
    for frame in range(len(motion)):
        for task, attribute, goals in tasks:
            setattr(task, attribute, goals[frame])
        solver.solve(True)
        model.update_kinematics()
        states.append(model.state.q.copy())
    seconds = (time.process_time() - started) / len(motion)
    return seconds, np.array(states)[:, [model.get_joint_offset(name) for name in robot.joint_names]]


def run_mink(robot: Robot, urdf: Path, motion: RobotMotion, avoid: bool) -> tuple[float, np.ndarray]:
    import mink
    import mujoco

    spec = mujoco.MjSpec.from_file(str(urdf))
    if robot.anatomy.floating:
        spec.body(robot.link_names[0]).add_freejoint()
    model = spec.compile()
    columns = [model.joint(name).qposadr[0] for name in robot.joint_names]
    start = np.zeros(model.nq)
    if robot.anatomy.floating:
        start[:7] = *motion.root_pos[0], *motion.root_wxyz[0]
    start[columns] = motion.joint_pos[0]
    configuration = mink.Configuration(model, start)
    speeds = dict(zip(robot.joint_names, robot.velocity, strict=True))
    limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, speeds)]
    if avoid:
        geoms = [mink.get_body_geom_ids(model, model.body(name).id) for name in robot.link_names]
        pairs = [(geoms[a], geoms[b]) for a, b in robot.link_pairs if geoms[a] and geoms[b]]
        limits.append(mink.CollisionAvoidanceLimit(model, pairs, 0.85, 0.002, 0.02))
    tasks = [
        (
            mink.FrameTask(name, "body", position_cost=weight * placed, orientation_cost=weight),
            [mink.SE3(row) for row in np.hstack([wxyz_from_matrix(poses[:, :3, :3]), poses[:, :3, 3]])],
        )
        for name, placed, weight, poses in _goals(robot, motion)
    ]
    states = []
    step = 1 / motion.fps
    started = time.process_time()
    for frame in range(len(motion)):
        for task, goals in tasks:
            task.set_target(goals[frame])
        rates = mink.solve_ik(configuration, [task for task, _ in tasks], step, "daqp", 1e-4, limits=limits)
        configuration.integrate_inplace(rates, step)
        states.append(configuration.q)
    return (time.process_time() - started) / len(motion), np.array(states)[:, columns]
