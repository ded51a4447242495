"""From the plan's joint positions to the accelerations of everything above the legs."""

import numpy as np

from kinemime.common.geometry import ZERO, Array, Indices, cross, length, scaled, subtract, vector
from kinemime.common.jit import inner, kernel
from kinemime.robots.balance.spine import hold_spine, level
from kinemime.robots.control.impedance import hold_hands
from kinemime.robots.control.joint_servo import SPEED_SHARE, URGENT_SPEED_SHARE, follow, keep_limits
from kinemime.robots.control.repulsion import place_capsules, repel
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records, plus, spatial

_MOST_REACTION = 0.15  # leg lengths

HOLD = np.dtype(
    [
        ("period", "f8"),
        ("leg", "f8"),  # its length if the robot stands free, or 0
        # What the hips, or a fixed base, pass up to the waist: how they are turned off, and accelerate, in the world.
        ("off", "f8", 3),
        ("shaken", "f8", 3),
    ]
)


@kernel
def hold_joints(
    holds: Records,
    bodies: Records,
    frames: Records,
    inertia: Array,
    servos: Records,
    spine: Indices,
    modules: Records,
    arms: Records,
    placed: Records,
    pairs: Records,
    goal: Array,
    impedance: Array,
    stiffness: Array,
    vigour: float,
    angles: Array,
    rates: Array,
    wanted: Array,
) -> bool:
    """Returns whether the plan had to be held back for the feet's sake."""
    hold = holds[0]
    level(frames, spine, servos, angles, hold, goal)
    follow(bodies, servos, inertia, goal, vigour, stiffness, angles, rates, hold.period, wanted)
    hold_spine(bodies, frames, inertia, spine, modules, servos, hold, stiffness, angles, rates, wanted)
    restrained = hold.leg > 0 and _restrain(frames[0], inertia, hold.leg, servos, wanted)
    hold_hands(bodies, frames, inertia, servos, arms, impedance, stiffness, angles, rates, wanted)
    place_capsules(frames, placed, hold.period)
    # Limits can undo part of what the field asks, and then the other joints must do more.
    for turn in range(5):
        pushed = turn == 0 or repel(frames, placed, pairs, arms, wanted)
        keep_limits(bodies, servos, inertia, angles, rates, URGENT_SPEED_SHARE if turn else SPEED_SHARE, wanted)
        if not pushed:
            break
    return restrained


@inner
def _restrain(base: Record, inertia: Array, leg: float, servos: Records, wanted: Array) -> bool:
    """Scale back the upper body's planned accelerations to what the feet could answer. Returns whether it had to."""
    reaction = (ZERO, ZERO)
    for joint in range(len(servos)):
        if servos[joint].in_leg:
            servos[joint].acceleration = 0.0
        reaction = plus(reaction, spatial(inertia[BASE + 1 + joint]), servos[joint].acceleration)
    torque = subtract(reaction[0], cross(scaled(vector(base.moment), 1 / base.mass), reaction[1]))
    turning = length((torque[0], torque[1], 1.7 * torque[2])) / (_MOST_REACTION * leg)
    excess = max(turning, 2 * length(reaction[1])) / (GRAVITY * base.mass)
    for joint in range(len(servos) if excess > 1 else 0):
        forgone = servos[joint].acceleration * (1 - 1 / excess)
        servos[joint].acceleration -= forgone
        wanted[BASE + 1 + joint] -= forgone
    return excess > 1
