"""The camera and the lights, as the shading kernels take them.

The shadow map lies on the floor: a point's place in it is where the sun's ray through it lands, and each cell holds
the height of the highest thing on that ray.
"""

from typing import NamedTuple

from kinemime.common.geometry import Vector, add, dot, scaled
from kinemime.common.jit import inlined
from kinemime.pipeline.rendering.raster import Floats


class View(NamedTuple):
    eye: Vector
    corner: Vector  # the ray through the image's top left corner, one metre deep
    across: Vector  # what a column adds to that ray
    down: Vector  # what a row adds
    sun: Vector  # towards it
    fill: Vector  # towards the fill light


class ShadowMap(NamedTuple):
    heights: Floats  # (rows, columns) in metres
    column: Vector  # a point's column is its dot product with this, plus the shift
    row: Vector
    shift: tuple[float, float]
    cell: float  # metres


@inlined
def ray_through(view: View, column: float, row: float) -> Vector:
    return add(view.corner, add(scaled(view.across, column), scaled(view.down, row)))


@inlined
def place_in(shadows: ShadowMap, point: Vector) -> tuple[float, float]:
    """The column and the row, which are whole at the cells' centres."""
    return dot(point, shadows.column) + shadows.shift[0] - 0.5, dot(point, shadows.row) + shadows.shift[1] - 0.5


@inlined
def lerp(a: float, b: float, fraction: float) -> float:
    return a + (b - a) * fraction


@inlined
def clipped(value: float) -> float:
    positive = value if value > 0 else 0.0
    return positive if positive < 1 else 1.0
