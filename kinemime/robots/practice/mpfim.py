"""MPFIM, multiple paired forward and inverse models: one pair for each load that an arm knows.

A pair is a mass in the hand and a CMAC table for the rest. Read at the measured state it is the forward model, whose
error says how responsible the pair is. Read at the reference it is the inverse model, which gives feed-forward torque.
"""

import math
from typing import Annotated

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner
from kinemime.common.records import Record, Records
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.practice.cmac import Table, find_cells, read, train
from kinemime.robots.practice.payload_torques import MAX_JOINTS, ArmEstimate

MAX_PAIRS = 8
TORQUE_SHARE = 0.15  # of a motor's torque limit: the most that a table adds
SETTLED_SECONDS = 0.5  # as the dominant pair, after which a pair keeps to its load

_NOISE = 0.004  # of a motor's torque limit
_MIN_EXCITATION = 0.02**2  # per kg² of a 4 kg arm; with less, as when the arm hangs still, a load hardly shows
_EVIDENCE_SECONDS = 0.02  # over which an error is weighed
_NEW_PAIR_SECONDS = 0.06  # of mismatch, before a new pair is made
_TABLE_SECONDS = 0.5
_LOAD_SECONDS = 5.0
_SMOOTHING_SECONDS = 0.01
_MIN_RESPONSIBILITY = 1e-4  # from which a pair can still come back quickly


class ModelPair(Record):
    load: float  # kg
    information: float  # the excitation under which the load has been estimated, times seconds
    seconds: float  # for which it has been responsible; 0 if it is not in use
    responsibility: float
    error: Annotated[Array, MAX_JOINTS]  # the forward model's, in shares of each motor's torque limit
    squared_error: float
    correlation: float  # the dot product of the error with a kilogram's torque


@inner
def predict(hand: ArmEstimate, pairs: Records[ModelPair], tables: Table, period: float) -> None:
    """Each forward model's error at the state in `hand`, and from those the responsibilities."""
    find_cells(hand.angles, hand.rates, hand.joint_count, hand.cells)
    hand.excitation = 0.0
    least_error = math.inf
    for k in range(hand.joint_count):
        hand.excitation += hand.per_kilogram[k] ** 2
    for index in range(MAX_PAIRS):
        pair = pairs[index]
        if pair.seconds:
            pair.squared_error = 0.0
            pair.correlation = 0.0
            for k in range(hand.joint_count):
                pair.error[k] = hand.residual[k] - pair.load * hand.per_kilogram[k] - read(tables[index], hand.cells, k)
                pair.squared_error += pair.error[k] ** 2
                pair.correlation += pair.error[k] * hand.per_kilogram[k]
            least_error = min(least_error, pair.squared_error)
    total = 0.0
    for pair in pairs:
        if pair.seconds:
            log_likelihood_loss = (
                (pair.squared_error - least_error) / (2 * (least_error + _NOISE**2)) * period / _EVIDENCE_SECONDS
            )
            pair.responsibility = max(
                pair.responsibility * math.exp(-min(log_likelihood_loss, 1.0)), _MIN_RESPONSIBILITY
            )
            total += pair.responsibility
    for index in range(MAX_PAIRS):
        pairs[index].responsibility /= total
    for index in range(MAX_PAIRS):
        if pairs[index].responsibility > pairs[hand.dominant].responsibility:
            hand.dominant = index


@inner
def learn(hand: ArmEstimate, pairs: Records[ModelPair], tables: Table, period: float) -> None:
    """Pairs learn by their responsibility. None learns a load that is not its own: a new pair takes that."""
    dominant = pairs[hand.dominant]
    min_excitation = _MIN_EXCITATION * (0.16 / hand.load_resolution) ** 2
    estimated_load = clamp(
        dominant.load + dominant.correlation / (hand.excitation + min_excitation), 0.0, hand.max_load
    )
    fits_a_load = dominant.correlation**2 > 0.6 * dominant.squared_error * hand.excitation
    if (
        dominant.seconds >= SETTLED_SECONDS
        and fits_a_load
        and abs(estimated_load - dominant.load) > hand.load_resolution
    ):
        hand.mismatch_seconds += period
        for pair in pairs:
            if pair.seconds and abs(pair.correlation) < hand.load_resolution * hand.excitation:
                hand.mismatch_seconds = 0.0
        if hand.mismatch_seconds > _NEW_PAIR_SECONDS:
            _add_pair(hand, pairs, tables, estimated_load)
        return
    hand.mismatch_seconds = 0.0
    if SETTLED_SECONDS / 4 < dominant.seconds < SETTLED_SECONDS:
        _merge_duplicate(hand, pairs)
    for index in range(MAX_PAIRS):
        pair = pairs[index]
        if pair.responsibility > 0.05:
            seconds = pair.responsibility * period
            pair.seconds += seconds
            if pair.seconds >= SETTLED_SECONDS:
                for k in range(hand.joint_count):
                    change = clamp(pair.error[k], -TORQUE_SHARE, TORQUE_SHARE) * seconds / _TABLE_SECONDS
                    train(tables[index], hand.cells, k, change, TORQUE_SHARE)
            # Recursive least squares. It forgets slowly, and only while there is excitation.
            pair.information = min(pair.information + seconds * hand.excitation, 10 * min_excitation * _LOAD_SECONDS)
            step = seconds * pair.correlation / (pair.information + min_excitation * _EVIDENCE_SECONDS)
            pair.load = clamp(pair.load + step, 0.0, hand.max_load if index else 0.0)


@inner
def feed_forward(
    hand: ArmEstimate,
    pairs: Records[ModelPair],
    tables: Table,
    bodies: Records[Body],
    servos: Records[Servo],
    period: float,
) -> float:
    """Mix the inverse models, at the state in `hand`, into the servos' learned torque. Returns the mixed load."""
    find_cells(hand.angles, hand.rates, hand.joint_count, hand.cells)
    load = 0.0
    for pair in pairs:
        load += pair.responsibility * pair.load
    for k in range(hand.joint_count):
        servo = servos[hand.bodies[k] - 1]
        share = 0.0
        for index in range(MAX_PAIRS):
            if pairs[index].responsibility > 0.01:
                share += pairs[index].responsibility * read(tables[index], hand.cells, k)
        torque = clamp(share, -TORQUE_SHARE, TORQUE_SHARE) * bodies[hand.bodies[k]].effort
        servo.learned_torque += (torque - servo.learned_torque) * period / (period + _SMOOTHING_SECONDS)
    return clamp(load, 0.0, hand.max_load)


@inner
def _merge_duplicate(hand: ArmEstimate, pairs: Records[ModelPair]) -> None:
    """A new dominant pair that turns out to have a known load gives way to that load's pair."""
    dominant = pairs[hand.dominant]
    for index in range(MAX_PAIRS):
        if (
            pairs[index].seconds >= SETTLED_SECONDS
            and abs(pairs[index].load - dominant.load) < hand.load_resolution / 2
        ):
            pairs[index].responsibility += dominant.responsibility
            dominant.seconds = 0.0
            dominant.responsibility = 0.0
            hand.dominant = index
            return


@inner
def _add_pair(hand: ArmEstimate, pairs: Records[ModelPair], tables: Table, load: float) -> None:
    """It replaces the least used pair, but never the empty hand's, and starts from the dominant pair's tables."""
    newest = 1
    for index in range(MAX_PAIRS):
        pairs[index].responsibility = _MIN_RESPONSIBILITY if pairs[index].seconds else 0.0
        if index and pairs[index].seconds < pairs[newest].seconds:
            newest = index
    for k in range(hand.joint_count):
        for cell in range(tables.shape[2]):
            tables[newest, k, cell] = tables[hand.dominant, k, cell]
    pair = pairs[newest]
    pair.load = load
    pair.seconds = 1e-3
    pair.responsibility = 1.0
    pair.information = 0.0
    hand.mismatch_seconds = 0.0
    hand.dominant = newest
