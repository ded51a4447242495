"""Whether the floor can supply the force and moment that a motion needs, whatever the motors can do.

The needed wrench is averaged over a short window, and any contact in that window may bear it. So a footfall's impact,
or noise in the motion, is no shortfall, and one that remains cannot be met by any timing of the forces.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.embodiment import CHUNK_FRAMES
from kinemime.robots.feasibility.body_model import BodyModel
from kinemime.robots.feasibility.contact_forces import FRICTION
from kinemime.robots.feasibility.floor_contacts import Contacts, find_contacts, outside_support
from kinemime.robots.feasibility.inverse_dynamics import body_poses, needed_loads

_WINDOW = 0.11  # seconds to each side
_OVERLAP = 8  # samples, which must exceed the window
_RAISED_FOOT = 0.1  # leg lengths above the other
_STILL_FOOT = 0.25  # leg lengths a second
_KNEELING = 0.2  # leg lengths from the floor to a knee
_MIN_LOAD = 0.1  # of the weight; under it the centre of pressure means little


class Support(NamedTuple):
    """Forces are shares of the robot's weight."""

    time: Array  # (samples,)
    lacking_lift: Array  # the force that the motion needs while nothing touches the floor
    lacking_friction: Array  # the force along the floor beyond what friction gives
    overhang: Array  # (samples, 2), metres from the support polygon to the needed centre of pressure, times the load
    is_on_feet: NDArray[np.bool_]  # nothing else is near the floor
    is_standing: NDArray[np.bool_]  # and both feet are down and still, so no step can be adjusted to catch the robot


class Loading(NamedTuple):
    """What a stretch of a motion needs from the floor, and where it touches it. See `needed_loads`."""

    time: Array
    poses: Array
    wrench: Array
    torques: Array
    centre: Array
    contacts: Contacts


def loadings(model: BodyModel, motion: RobotMotion, rate: float) -> Iterator[tuple[Loading, slice]]:
    """Every frame up to about `rate` hertz, in overlapping pieces to save memory. Each comes with its own rows."""
    frames = np.arange(0, len(motion), max(round(motion.fps / rate), 1))
    for start in range(0, len(frames), CHUNK_FRAMES):
        lead = min(start, _OVERLAP)
        piece = motion.rows(frames[start - lead : start + CHUNK_FRAMES + _OVERLAP])
        poses = body_poses(model.mechanism, piece)
        contacts = find_contacts(model, poses if model.mechanism.stands_free else poses[:0])
        loading = Loading(piece.time, poses, *needed_loads(model.mechanism, piece.time, poses), contacts)
        yield loading, slice(lead, lead + CHUNK_FRAMES)


def joined_support(pieces: Iterable[tuple[Support, slice]]) -> Support:
    """The support of a whole motion, from that of each of its `loadings`."""
    tables = ([table[kept] for table in piece] for piece, kept in pieces)
    return Support._make(map(np.concatenate, zip(*tables, strict=True)))


def balancing_shift(model: BodyModel, support: Support, overhang: Array) -> Array:
    """The (samples, 2) metres by which the centre of mass must move for the overhang to vanish.

    In the linear inverted pendulum, a shift d moves the centre of pressure by d - d''/ω². Its bounded inverse is a
    two-sided exponential filter, so a brief overhang needs a far smaller shift than a lasting one.
    """
    step = np.median(np.diff(support.time)) if len(support.time) > 1 else 1.0
    decay = step * np.sqrt(GRAVITY / model.leg_length)
    radius = int(6 / decay)
    window = np.exp(-decay * np.abs(np.arange(-radius, radius + 1)))
    # A take that ends standing is taken to stay so. One that is cut off in mid-step may yet recover.
    before, after = (np.tile(overhang[end] * support.is_standing[end], (radius, 1)) for end in (0, -1))
    padded = np.vstack([before, overhang, after])
    return -np.column_stack([np.convolve(column, window / window.sum(), "valid") for column in padded.T])


def check_support(model: BodyModel, loading: Loading) -> Support:
    """The shortfalls of a floating robot."""
    time, poses, wrench, _, centre, contacts = loading
    # Near an end, the window keeps its width, and moves inwards.
    first = np.searchsorted(time, np.minimum(time, time[-1] - _WINDOW) - _WINDOW)
    stop = np.searchsorted(time, np.maximum(time, time[0] + _WINDOW) + _WINDOW, "right")
    totals = np.cumsum(np.vstack([np.zeros(6), wrench / model.weight]), axis=0)
    moment, force = np.hsplit((totals[stop] - totals[first]) / (stop - first)[:, None], 2)

    under_centre = centre * (1, 1, 0)
    moment = moment - np.cross(under_centre, force)
    load = np.maximum(force[:, 2:], _MIN_LOAD)
    pressure_centre = under_centre[:, :2] + moment[:, 1::-1] * (-1, 1) / load
    overhang = outside_support(contacts, pressure_centre, first, stop) * load
    is_airborne = np.isnan(overhang[:, 0])
    sliding = np.maximum(np.hypot(force[:, 0], force[:, 1]) - FRICTION * force[:, 2], 0)
    off_feet = np.cumsum(np.append(False, ~model.is_below_knee[contacts.bodies]))[contacts.starts]
    is_on_feet = (np.diff(off_feet) == 0) & (poses[:, model.knees, 2] > _KNEELING * model.leg_length).all(axis=1)
    feet = poses[:, model.feet, :3]
    steps = np.linalg.norm(feet[stop - 1] - feet[first], axis=2)
    is_standing = is_on_feet & (steps <= _STILL_FOOT * model.leg_length * (time[stop - 1] - time[first])[:, None]).all(
        axis=1
    )
    is_standing &= np.ptp(feet[..., 2], axis=1) < _RAISED_FOOT * model.leg_length
    lift = np.linalg.norm(force, axis=1) * is_airborne
    return Support(time, lift, sliding * ~is_airborne, np.nan_to_num(overhang), is_on_feet, is_standing)
