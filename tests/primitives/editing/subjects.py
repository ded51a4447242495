"""Scores to edit, and ways to compare how two of them play."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinemime.motion.channels import CHANNELS
from kinemime.motion.mannequin import mannequin_motion
from kinemime.primitives.cue import Cue
from kinemime.primitives.player import play
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe
from tests.movements import performed, wandering, waving
from tests.places import REPOSITORY

AHEAD = [1.57, 0, 0, 0]
EXACT = 1e-3  # in any channel
BLEND_SECONDS = 1.0
ALL = np.arange(len(CHANNELS))
TWISTS = [name.endswith("twist") for name in CHANNELS]
PLACELESS = np.flatnonzero([not name.endswith(("root.x", "root.y", "heading")) for name in CHANNELS])


def walk(seconds=6, **parameters):
    return Score(seconds, 30, (Cue(0, seconds, "root+legs+foot_contacts", "gait", {"speed": 0.6} | parameters),))


def seen_walking():
    """It has added gaits, contacts and a curved path."""
    score = walk(9, turn=0.3)
    return transcribe(mannequin_motion(score.times(), play(score, score.times()).values))


def layered():
    """Every kind of edit has been made to it already."""
    score = transcribe(performed(*wandering(1, 4, size=0.15))).add_cue(Cue(1, 1.8, "right_arm", "reach", {"to": AHEAD}))
    sway = Cue(0.5, 3, "trunk", "oscillation", {"frequency": 1.2, "amplitude": [0.2, 0, 0]}, add=True)
    return score.add_cue(sway).mirror().retime(1.25)


GENERATED = {
    "wandering": lambda: transcribe(performed(*wandering(0, 5))),
    "occluded": lambda: transcribe(performed(*waving(8), hidden=("right_elbow", "right_wrist"), during=(3, 5.5))),
    "walking": seen_walking,
    "written": lambda: Score.load(REPOSITORY / "kinemime/pipeline/macarena.score.json"),
    "learned": lambda: Score.load(REPOSITORY / "tests/stored/95cf014/learned.score.json").starting_at(0),
    "layered": layered,
}
REAL = {
    "macarena": ("cmu/143_35.amc", 0, 11),
    "jumping jacks": ("cmu/jumping_jacks.bvh", 0, 5),
    "lafan walk": ("lafan1/walk.bvh", 4, 12),
    "lafan fall": ("lafan1/fall_and_get_up.bvh", 6, 14),
}


def with_moves(score):
    borders = np.linspace(0, score.duration, 4).round(4).tolist()
    return replace(score, moves=tuple(Move(*span, name) for span, name in zip(pairwise(borders), "abc", strict=True)))


def saved(score):
    """As it is after a trip through its file."""
    return Score.from_json(json.loads(score.to_text()))


def difference(score, other, start, end, *, later=0.0, channels=ALL):
    """The most by which two scores differ over a span of the first, which comes `later` in the second."""
    time = np.arange(start, end, 0.0137)
    one, two = (play(each, at) for each, at in ((score, time), (other, time + later)))
    tables = np.abs([one.values - two.values, one.presence - two.presence])
    tables[..., TWISTS] = np.abs(np.angle(np.exp(1j * tables[..., TWISTS])))
    return tables[..., channels].max(initial=0)


def assert_same(score, other):
    assert (score.cues, score.sections, score.moves) == (other.cues, other.sections, other.moves)
    assert abs(score.duration - other.duration) < 1e-6


def assert_continuous(score, original):
    """A jump shows as a step that the velocities on its two sides do not explain, or as a speed that is new."""
    time = score.start + np.arange(0, score.duration, 0.002)
    target = play(score, time)
    expected = (target.rates[1:] + target.rates[:-1]) * 0.001
    smooth = ["contacts" not in name for name in CHANNELS]
    unexplained = np.abs(np.diff(target.values, axis=0) - expected) * smooth
    frame, channel = np.unravel_index(unexplained.argmax(), unexplained.shape)
    assert unexplained.max() < 0.006, f"{CHANNELS[channel]} jumps by {unexplained.max():.3f} at {time[frame]:.3f} s"
    fastest = np.abs(play(original, original.times(500)).rates)[:, smooth].max()
    assert np.abs(target.rates)[:, smooth].max() < max(1.2 * fastest, 20)
