"""The solver's parts, each against another way of getting the same answer."""

import numpy as np
import pytest
from scipy.optimize import minimize, nnls

from kinemime.common.geometry import quaternion, vector
from kinemime.robots.retarget import Retargeter, collision_constraints, qp, tasks
from kinemime.robots.retarget.solver_records import QuadraticProgram
from kinemime.robots.robot import Robot, forward_kinematics
from kinemime.robots.robot.clearance import min_distances
from kinemime.robots.robot.tree import transformed
from tests.robots.bodies import disguise, edited, wandering


def as_record(holder):
    """Attribute access, so that the solver's functions run uncompiled."""
    return holder.view(np.recarray)[0]


@pytest.mark.parametrize("seed", range(10))
def test_the_active_set_agrees_with_scipy(seed):
    rng, size = np.random.default_rng(seed), 8
    jacobian, errors, normals = rng.normal(size=(12, size)), rng.normal(size=12), rng.normal(size=(5, size))
    hessian, rhs = jacobian.T @ jacobian, jacobian.T @ errors
    holder = QuadraticProgram.zeros()
    holder["hessian"][0, :size, :size] = hessian
    holder["rhs"][0, :size] = rhs
    holder["normal"][0, :5, :size] = normals
    holder["min_step"] = -0.2
    holder["max_step"] = 0.3
    holder["row_count"] = 5
    holder["bound"] = -0.05
    holder["compliance"] = 1e-9
    assert qp.solve_qp(as_record(holder), 0, size)
    expected = minimize(
        lambda x: x @ hessian @ x / 2 - rhs @ x,
        np.zeros(size),
        bounds=[(-0.2, 0.3)] * size,
        constraints={"type": "ineq", "fun": lambda x: normals @ x + 0.05},
        tol=1e-12,
    )
    assert holder["step"][0, :size] == pytest.approx(expected.x, abs=1e-4)


def test_gjk_distances_agree_with_least_squares():
    robot = Robot.load("adonis-biped")
    model, chosen = robot.collision_model, np.flatnonzero(np.diff(robot.collision_model["hull_span"])[:, 0] == 8)
    pairs = robot.hull_pairs[np.isin(robot.hull_pairs, chosen).any(axis=1)]
    for angles in np.random.default_rng(0).uniform(robot.lower, robot.upper, (6, len(robot.lower))):
        poses, found = robot.link_poses(angles), min_distances(robot.numbering, model, pairs, angles[None], 9.0)[0]
        for pair, found_distance in zip(pairs, found, strict=True):
            a, b = (
                transformed(poses[model["hull_link"][h]], model["points"][slice(*model["hull_span"][h])]) for h in pair
            )
            differences = (a[:, None] - b).reshape(-1, 3)
            distance = nnls(np.vstack([differences.T, np.full(len(differences), 1e4)]), [0, 0, 0, 1e4])[1]
            assert (
                found_distance <= 0
                if distance < 1e-6
                else found_distance == pytest.approx(distance - model["hull_radius"][pair].sum(), abs=1e-4)
            )


def _linearize(holder, task):
    solver = as_record(holder)
    forward_kinematics.update_poses(solver.chain, 1, solver.chain.body_count)
    qp.clear_qp(solver.qp, 0, solver.variable_count)
    leg = solver.limbs[2]
    if task == 0:
        tasks.add_aim_tasks(solver, solver.limbs[1])
    elif task == 1:
        tasks.add_position_task(solver, leg.tip, vector(leg.goal_sole), 1.0, 1e9)
    elif task == 2:
        tasks.add_orientation_task(
            solver, solver.head, solver.torso, quaternion(solver.goal_head), 1.0, (0.0, 0.0, 0.0)
        )
    else:
        collision_constraints.add_collision_constraints(solver)


@pytest.mark.parametrize("task", range(4), ids=["aim", "position", "orientation", "distances"])
def test_jacobians_agree_with_finite_differences(tmp_path, task):
    """Near its goal a task's `rhs` falls by H for each radian, and a row's bound by its normal."""
    retargeter = Retargeter(Robot.load(edited(tmp_path, lambda urdf: disguise(urdf, 1))))
    target = wandering(0.1, seed=3, size=0.2)
    retargeter.step(0.0, target.values[0], target.presence[0])
    holder, count = retargeter.state, retargeter.robot.numbering.variable_count
    chain, program = holder[0]["chain"], holder[0]["qp"]
    holder[0]["limbs"][["hinge_weight", "bias_weight"]] = 0.0  # their goals are only hints, and are not met
    holder["is_projecting"] = 1
    chain["pairs"]["activation_margin"][:20] = 9.0

    def linearized(nudge):
        chain["angles"][:count] += nudge
        chain["slack"] = 0
        _linearize(holder, task)
        chain["angles"][:count] -= nudge
        return (program["bound"][:20] if task == 3 else program["rhs"][:count]).copy()

    directions = np.random.default_rng(0).normal(size=(3, count))
    numeric = [(linearized(-step) - linearized(step)) / 2e-4 for step in 1e-4 * directions]
    linearized(0.0)
    lower = np.tril(program["hessian"][:count, :count])
    analytic = program["normal"][:20, :count] if task == 3 else lower + np.tril(lower, -1).T
    assert np.abs(analytic).max() > 0.1
    assert np.linalg.norm(numeric - directions @ analytic.T) < 0.03 * np.linalg.norm(numeric)
