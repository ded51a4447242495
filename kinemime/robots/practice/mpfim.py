"""MPFIM: an arm keeps a pair of models for each load that it knows, and mixes them by responsibility.

A pair is a mass in the hand and a CMAC table for the rest. Read at the measured state it is the forward model, whose
error says how responsible the pair is. Read at the reference it is the inverse model, which gives feed-forward torque.
"""

import math

import numpy as np

from kinemime.common.geometry import clamp
from kinemime.common.jit import inner
from kinemime.robots.dynamics.spatial import Record, Records
from kinemime.robots.practice.cmac import Table, find_cells, read, train
from kinemime.robots.practice.payload_torques import MOST_JOINTS

MOST_PAIRS = 8
TORQUE_SHARE = 0.15  # of a motor's strength: the most that a table adds
SETTLED = 0.5  # s in the lead, after which a pair keeps to its load

_NOISE = 0.004  # of a motor's strength
_LEVERAGE = 0.02**2  # per kg² of a 4 kg arm; with less, as when the arm hangs still, a load is hardly felt
_EVIDENCE, _DOUBT = 0.02, 0.06  # s: to weigh an error, and to wait before a new pair
_TABLE_SECONDS = 0.5
_LOAD_SECONDS = 5.0
_EASE = 0.01
_LEAST = 1e-4  # responsibility, from which a pair can still come back quickly

PAIR = np.dtype(
    [
        ("load", "f8"),  # kg
        ("certainty", "f8"),  # the leverage that the load has been felt with, times seconds
        ("seconds", "f8"),  # for which it has been responsible; 0 if it is not in use
        ("responsibility", "f8"),
        ("error", "f8", MOST_JOINTS),  # the forward model's, in shares of each motor's strength
        ("squared", "f8"),
        ("surplus", "f8"),  # the error's product with a kilogram's torque
    ]
)


@inner
def predict(hand: Record, pairs: Records, tables: Table, period: float) -> None:
    """Each forward model's error at the state in `hand`, and from those the responsibilities."""
    find_cells(hand.angles, hand.rates, hand.count, hand.cells)
    hand.leverage = 0.0
    least = math.inf
    for k in range(hand.count):
        hand.leverage += hand.per_kilogram[k] ** 2
    for index in range(MOST_PAIRS):
        pair = pairs[index]
        if pair.seconds:
            pair.squared = pair.surplus = 0.0
            for k in range(hand.count):
                pair.error[k] = hand.lacking[k] - pair.load * hand.per_kilogram[k] - read(tables[index], hand.cells, k)
                pair.squared += pair.error[k] ** 2
                pair.surplus += pair.error[k] * hand.per_kilogram[k]
            least = min(least, pair.squared)
    total = 0.0
    for pair in pairs:
        if pair.seconds:
            unlikely = (pair.squared - least) / (2 * (least + _NOISE**2)) * period / _EVIDENCE
            pair.responsibility = max(pair.responsibility * math.exp(-min(unlikely, 1.0)), _LEAST)
            total += pair.responsibility
    for index in range(MOST_PAIRS):
        pairs[index].responsibility /= total
    for index in range(MOST_PAIRS):
        if pairs[index].responsibility > pairs[hand.leader].responsibility:
            hand.leader = index


@inner
def learn(hand: Record, pairs: Records, tables: Table, period: float) -> None:
    """Pairs learn by their responsibility. None learns a load that is not its own: a new pair takes that."""
    leader = pairs[hand.leader]
    faint = _LEVERAGE * (0.16 / hand.alike) ** 2
    felt = clamp(leader.load + leader.surplus / (hand.leverage + faint), 0.0, hand.heaviest)
    like_a_load = leader.surplus**2 > 0.6 * leader.squared * hand.leverage
    if leader.seconds >= SETTLED and like_a_load and abs(felt - leader.load) > hand.alike:
        hand.surprised += period
        for pair in pairs:
            if pair.seconds and abs(pair.surplus) < hand.alike * hand.leverage:
                hand.surprised = 0.0
        if hand.surprised > _DOUBT:
            _recruit(hand, pairs, tables, felt)
        return
    hand.surprised = 0.0
    if SETTLED / 4 < leader.seconds < SETTLED:
        _drop_double(hand, pairs)
    for index in range(MOST_PAIRS):
        pair = pairs[index]
        if pair.responsibility > 0.05:
            seconds = pair.responsibility * period
            pair.seconds += seconds
            for k in range(hand.count if pair.seconds >= SETTLED else 0):
                change = clamp(pair.error[k], -TORQUE_SHARE, TORQUE_SHARE) * seconds / _TABLE_SECONDS
                train(tables[index], hand.cells, k, change, TORQUE_SHARE)
            # Least squares, which forgets slowly, and only while there is something to feel.
            pair.certainty = min(pair.certainty + seconds * hand.leverage, 10 * faint * _LOAD_SECONDS)
            step = seconds * pair.surplus / (pair.certainty + faint * _EVIDENCE)
            pair.load = clamp(pair.load + step, 0.0, hand.heaviest if index else 0.0)


@inner
def command(hand: Record, pairs: Records, tables: Table, bodies: Records, servos: Records, period: float) -> float:
    """Mix the inverse models, at the state in `hand`, into the servos' learned torque. Returns the mixed load."""
    find_cells(hand.angles, hand.rates, hand.count, hand.cells)
    load = 0.0
    for pair in pairs:
        load += pair.responsibility * pair.load
    for k in range(hand.count):
        servo = servos[hand.bodies[k] - 1]
        share = 0.0
        for index in range(MOST_PAIRS):
            if pairs[index].responsibility > 0.01:
                share += pairs[index].responsibility * read(tables[index], hand.cells, k)
        torque = clamp(share, -TORQUE_SHARE, TORQUE_SHARE) * bodies[hand.bodies[k]].effort
        servo.learned += (torque - servo.learned) * period / (period + _EASE)
    return clamp(load, 0.0, hand.heaviest)


@inner
def _drop_double(hand: Record, pairs: Records) -> None:
    """A new leader that turns out to hold a known load hands back to that load's pair."""
    leader = pairs[hand.leader]
    for index in range(MOST_PAIRS):
        if pairs[index].seconds >= SETTLED and abs(pairs[index].load - leader.load) < hand.alike / 2:
            pairs[index].responsibility += leader.responsibility
            leader.seconds = leader.responsibility = 0.0
            hand.leader = index
            return


@inner
def _recruit(hand: Record, pairs: Records, tables: Table, load: float) -> None:
    """The least practised pair gives up its place, but never the empty hand's. It starts from the leader's table."""
    newest = 1
    for index in range(MOST_PAIRS):
        pairs[index].responsibility = _LEAST if pairs[index].seconds else 0.0
        if index and pairs[index].seconds < pairs[newest].seconds:
            newest = index
    for k in range(hand.count):
        for cell in range(tables.shape[2]):
            tables[newest, k, cell] = tables[hand.leader, k, cell]
    pair = pairs[newest]
    pair.load = load
    pair.seconds = 1e-3
    pair.responsibility = 1.0
    pair.certainty = hand.surprised = 0.0
    hand.leader = newest
