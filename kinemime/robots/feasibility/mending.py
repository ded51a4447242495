"""Mends a lasting loss of balance of a few centimetres, by moving the hips and trunk over feet that stay put."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.audit import audit
from kinemime.robots.embodiment import CHUNK_FRAMES
from kinemime.robots.feasibility.body_model import BodyModel, body_model
from kinemime.robots.feasibility.centre_shifting import shift_centre
from kinemime.robots.feasibility.support import Support, balancing_shift, check_support, joined_support, loadings
from kinemime.robots.robot import Robot

_RATE = 10.0  # Hz, at which shortfalls are looked for
_LASTING = 0.7  # seconds; a robot that is stepping rides out a shorter overhang
_FADE = 0.5  # seconds over which a mend fades around frames that cannot take it
_MAX_NEW_PENETRATION = 0.001  # metres
_MAX_FOOT_ERROR = 0.001  # metres, or radians times a leg's length
# In leg lengths.
_MARGIN = 0.015  # how far inside the support polygon the mend aims
_MIN_SHIFT = 0.004
_WORTHWHILE_SHIFT = 0.03
_MAX_SHIFT = 0.12


def mend_balance(robot: Robot, motion: RobotMotion) -> RobotMotion:
    """Mends a planned motion's arrays in place, and returns it with a note of what was changed.

    A mend keeps the joints' ranges and speed limits, and brings no part into another. What it cannot mend is left.
    """
    if not (robot.anatomy.floating and robot.anatomy.legs and robot.mass.any()):
        return motion
    model = body_model(robot)
    support = joined_support((check_support(model, piece), kept) for piece, kept in loadings(model, motion, _RATE))
    shift = _wanted_shift(model, support)
    size = np.linalg.norm(shift, axis=1) / model.leg_length
    mended = []
    for first, last in runs(size > 0):
        if _WORTHWHILE_SHIFT < size[first : last + 1].max() < _MAX_SHIFT:
            around = slice(max(first - 1, 0), last + 2)
            time = support.time[around]
            end = time[-1] if last + 1 < len(size) else np.inf
            frames = slice(np.searchsorted(motion.time, time[0]), np.searchsorted(motion.time, end, "right"))
            part = motion.rows(frames)
            wanted = np.column_stack([_smoothed(part.time, time, column) for column in shift[around].T])
            is_barred = np.interp(part.time, time, ~support.is_on_feet[around]) > 0
            if distance := _mend(model, part, wanted, is_barred):
                mended.append((distance, part.time[0], part.time[-1]))
                if len(part) > 2:
                    part.joint_vel[1:-1] = np.gradient(part.joint_pos, part.time, axis=0)[1:-1]
    return replace(motion, notes=(*motion.notes, _note(mended))) if mended else motion


def _wanted_shift(model: BodyModel, support: Support) -> Array:
    """(samples, 2) metres, and exactly zero away from a lasting overhang."""
    margin = _MARGIN * model.leg_length
    distance = np.linalg.norm(support.overhang, axis=1, keepdims=True)
    lasting = np.zeros_like(support.overhang)
    for first, last in runs((distance[:, 0] > 0) & support.is_on_feet):
        span = slice(first, last + 1)
        if support.time[last] - support.time[first] > _LASTING - 1e-6 or support.is_standing[span].all():
            lasting[span] = support.overhang[span] * (1 + margin / np.maximum(distance[span], margin))
    shift = balancing_shift(model, support, lasting)
    size = np.linalg.norm(shift, axis=1, keepdims=True) / (_MIN_SHIFT * model.leg_length)
    return shift * _smoothstep((size - 1) / 3)


def _mend(model: BodyModel, part: RobotMotion, shift: Array, is_barred: NDArray[np.bool_]) -> float:
    """Shifts the centre of mass of these frames in place. Returns the largest shift in metres, or 0 if it gave up."""
    for _ in range(3):
        faded = shift * _fade(part.time, is_barred)[:, None]
        if (largest := float(np.linalg.norm(faded, axis=1).max())) < _WORTHWHILE_SHIFT * model.leg_length:
            break
        tried = part.rows(np.arange(len(part)))
        is_harmed = np.zeros(len(part), bool)
        for start in range(0, len(part), CHUNK_FRAMES):
            chunk = slice(start, start + CHUNK_FRAMES)
            is_harmed[chunk] = shift_centre(model, tried.rows(chunk), faded[chunk]) > _MAX_FOOT_ERROR
            chunk = slice(max(start - 1, 0), chunk.stop)  # a speed needs the frame before
            is_harmed[chunk] |= _is_worse(model.mechanism.robot, part.rows(chunk), tried.rows(chunk))
        if not is_harmed.any():
            part.joint_pos[:] = tried.joint_pos
            part.root_pos[:] = tried.root_pos
            part.root_wxyz[:] = tried.root_wxyz
            return largest
        is_barred = is_barred | is_harmed
    return 0.0


def _is_worse(robot: Robot, before: RobotMotion, after: RobotMotion) -> NDArray[np.bool_]:
    old = audit(robot, before)
    new = audit(robot, after)
    is_too_fast = (new.speed_share > np.maximum(old.speed_share, 1) + 1e-9).any(axis=1)
    return is_too_fast | (new.penetration > np.maximum(old.penetration, _MAX_NEW_PENETRATION) + 1e-9)


def _fade(time: Array, is_barred: NDArray[np.bool_]) -> Array:
    """0 at a barred frame, and 1 from `_FADE` seconds away."""
    barred = np.concatenate([[-np.inf], time[is_barred], [np.inf]])
    after = np.searchsorted(barred, time)
    return _smoothstep(np.minimum(time - barred[after - 1], barred[after] - time) / _FADE)


def _smoothed(at: Array, time: Array, values: Array) -> Array:
    """Linear interpolation, averaged over the samples' spacing so that its velocity has no steps."""
    offsets = np.linspace(-0.5, 0.5, 7) / _RATE
    smooth = np.interp(at[:, None] + offsets, time, values).mean(axis=1)
    smooth[[0, -1]] = values[[0, -1]]
    return smooth


def _smoothstep(share: Array) -> Array:
    share = share.clip(0, 1)
    return share * share * (3 - 2 * share)


def _note(mended: list[tuple[float, float, float]]) -> str:
    distance, start, end = max(mended)
    others = f", and by less at {len(mended) - 1} other {'time' if len(mended) == 2 else 'times'}" * (len(mended) > 1)
    return (
        f"To keep the robot's balance, its hips and trunk move its centre of mass by up to {100 * distance:.0f} cm "
        f"from {start:.1f} to {end:.1f} s{others}."
    )
