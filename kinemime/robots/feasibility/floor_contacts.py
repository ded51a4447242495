"""Where a robot's shapes touch the floor, and how far a point lies outside their convex hull, the support polygon."""

import math
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array, Indices, Vector, Z, add, clamp, dot, rotate, unrotate, vector
from kinemime.common.jit import inlined, inner, kernel
from kinemime.common.records import Records
from kinemime.robots.feasibility.body_model import BodyModel, FloorHull
from kinemime.robots.feasibility.inverse_dynamics import pose_of

MAX_CONTACTS = 160  # in one frame
_CORNERS = 8  # a body's patch is its furthest point in so many directions
_ANGLES = 0.1 + np.arange(_CORNERS) * 2 * np.pi / _CORNERS  # off the axes, along which a sole's edges often lie
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# A robot that hovers a little would settle, so where nothing touches it is lowered in steps until something does.
_SETTLING_STEP = 0.05  # leg lengths
_SETTLING_STEPS = 2

Point = tuple[float, float]


class Contacts(NamedTuple):
    """Those of frame `f` are the rows from `starts[f]` up to `starts[f + 1]`."""

    starts: Indices  # (frames + 1,)
    places: Array  # (contacts, 2), metres on the floor
    bodies: Indices  # (contacts,)


def find_contacts(model: BodyModel, poses: Array) -> Contacts:
    starts = np.zeros(len(poses) + 1, np.int64)
    places = np.empty((len(poses) * MAX_CONTACTS, 2))
    bodies = np.empty(len(places), np.int64)
    settling = _SETTLING_STEP * model.leg_length
    _fill_contacts(model.hulls, model.points, poses, settling, np.empty((_CORNERS, 3)), starts, places, bodies)
    return Contacts(starts, places[: starts[-1]], bodies[: starts[-1]])


def outside_support(contacts: Contacts, points: Array, first: Indices, stop: Indices) -> Array:
    """The (frames, 2) way from the support polygon to each point, over the contacts of the frames `first` to `stop`.

    It is zero for a point inside, and NaN where nothing touches.
    """
    offsets = np.empty((len(points), 2))
    _fill_offsets(contacts.places, contacts.starts[first], contacts.starts[stop], np.ascontiguousarray(points), offsets)
    return offsets


@kernel
def _fill_contacts(
    hulls: Records[FloorHull],
    points: Array,
    poses: Array,
    settling: float,
    patch: Array,
    starts: Indices,
    places: Array,
    bodies: Indices,
) -> None:
    """`patch` is scratch for one body: the extent and the place of its furthest point in each direction."""
    count = 0
    for frame in range(len(poses)):
        for steps in range(_SETTLING_STEPS + 1):
            touches = False
            for index in range(len(hulls)):
                hull = hulls[index]
                position, orientation = pose_of(poses, frame, hull.body)
                up = unrotate(orientation, Z)
                ceiling = hull.reach + steps * settling - position[2]
                if dot(up, vector(hull.centre)) - hull.bounding_radius < ceiling:
                    for row in range(hull.first, hull.stop):
                        point = points[row, 0], points[row, 1], points[row, 2]
                        if dot(up, point) < ceiling:
                            _widen(patch, add(position, rotate(orientation, point)), touches)
                            touches = True
                if touches and (index + 1 == len(hulls) or hulls[index + 1].body != hull.body):
                    touches = False
                    last = math.nan, math.nan
                    for corner in range(_CORNERS):
                        place = patch[corner, 1], patch[corner, 2]
                        if place != last and count - starts[frame] < MAX_CONTACTS:
                            places[count, 0], places[count, 1] = place
                            bodies[count] = hull.body
                            count += 1
                        last = place
            if count > starts[frame]:
                break
        starts[frame + 1] = count


@inlined
def _widen(patch: Array, point: Vector, has_begun: bool) -> None:
    for corner in range(_CORNERS):
        extent = point[0] * _DIRECTIONS[corner, 0] + point[1] * _DIRECTIONS[corner, 1]
        if not has_begun or extent > patch[corner, 0]:
            patch[corner, 0] = extent
            patch[corner, 1] = point[0]
            patch[corner, 2] = point[1]


@kernel
def _fill_offsets(places: Array, first: Indices, stop: Indices, points: Array, offsets: Array) -> None:
    for frame in range(len(points)):
        x, y = _nearest_in_hull(places, first[frame], stop[frame], (points[frame, 0], points[frame, 1]))
        offsets[frame, 0] = -x
        offsets[frame, 1] = -y


@inlined
def _nearest_in_hull(places: Array, first: int, stop: int, origin: Point) -> Point:
    """The nearest point of the places' convex hull, from `origin`. This is GJK in the plane: `a` to `b` is its edge."""
    if first == stop:
        return math.nan, math.nan
    a = b = nearest = places[first, 0] - origin[0], places[first, 1] - origin[1]
    for _ in range(stop - first):
        c = nearest
        for row in range(first, stop):
            other = places[row, 0] - origin[0], places[row, 1] - origin[1]
            if _dot(other, nearest) < _dot(c, nearest):
                c = other
        if _dot(nearest, nearest) - _dot(c, nearest) < 1e-12:
            break
        if _area(a, b) * _area(b, c) > 0 and _area(b, c) * _area(c, a) > 0:
            return 0.0, 0.0
        towards_a = _nearest_on_edge(a, c)
        towards_b = _nearest_on_edge(b, c)
        if _dot(towards_a, towards_a) < _dot(towards_b, towards_b):
            b = c
            nearest = towards_a
        else:
            a = c
            nearest = towards_b
    return nearest


@inner
def _nearest_on_edge(a: Point, b: Point) -> Point:
    edge = b[0] - a[0], b[1] - a[1]
    share = clamp(-_dot(a, edge) / max(_dot(edge, edge), 1e-18), 0.0, 1.0)
    return a[0] + share * edge[0], a[1] + share * edge[1]


@inner
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1]


@inner
def _area(a: Point, b: Point) -> float:
    return a[0] * b[1] - a[1] * b[0]
