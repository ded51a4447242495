"""Projection onto the support polygon: where on the soles the robot's weight can bear."""

from typing import NamedTuple

from kinemime.common.geometry import Vector, add, clamp, quaternion, rotate, vector
from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import Foot, Stance
from kinemime.robots.balance.planar import planar_dot


class SupportPoint(NamedTuple):
    xy: complex
    left_share: float  # of the weight
    # The centre of pressure on each sole, from the sole's centre, with the odometry frame's axes.
    on_left: complex
    on_right: complex


@inner
def project_onto_sole(foot: Foot, offset: complex) -> complex:
    """The nearest offset from the sole's centre, in metres, at which the foot can bear its load."""
    local = offset * foot.facing.conjugate()
    toes = min(foot.half_length, foot.ankle[0] + foot.max_lever / max(foot.load_share, 0.5))
    forward = clamp(local.real, -foot.half_length, toes)
    sideways = clamp(local.imag, -foot.half_width, foot.half_width)
    return complex(forward, sideways) * foot.facing


@inner
def project_onto_support(stance: Stance, feet: Records[Foot], point: complex) -> SupportPoint:
    """The nearest point that the feet in contact can bear on, by alternating projections."""
    left = feet[0]
    right = feet[1]
    line = left.xy - right.xy
    # Start from the split that uses the least of each sole.
    local_line = line * stance.facing.conjugate()
    local_point = (point - right.xy) * stance.facing.conjugate()
    weighted = complex(local_line.real / left.half_length**2, local_line.imag / left.half_width**2)
    share = planar_dot(local_point, weighted) / (planar_dot(local_line, weighted) + 1e-9)
    if left.in_contact and right.in_contact:
        min_share, max_share = 0.03, 0.97
    else:
        min_share = max_share = 1.0 if left.in_contact else 0.0
    on_left = 0j
    on_right = 0j
    residual = 0j
    for _ in range(6):
        share = clamp(share, min_share, max_share)
        residual = point - right.xy - on_right - share * (line + on_left - on_right)
        on_left = project_onto_sole(left, on_left + residual)
        on_right = project_onto_sole(right, on_right + residual)
        span = line + on_left - on_right
        residual = point - right.xy - on_right - share * span
        if abs(residual) < 1e-5:
            break
        share = clamp(share + planar_dot(residual, span) / (planar_dot(span, span) + 1e-9), min_share, max_share)
        residual = point - right.xy - on_right - share * span
    return SupportPoint(point - residual, share, on_left, on_right)


@inner
def distance_outside_support(stance: Stance, feet: Records[Foot], point: complex) -> float:
    """In metres."""
    return abs(project_onto_support(stance, feet, point).xy - point)


@inner
def cop_position(foot: Foot) -> Vector:
    """The foot's centre of pressure, in metres from the base link."""
    return add(vector(foot.position), rotate(quaternion(foot.wxyz), (foot.cop.real, foot.cop.imag, 0.0)))
